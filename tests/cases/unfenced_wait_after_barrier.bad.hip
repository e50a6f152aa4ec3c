// expect: barrier-unfenced
// arch: gfx942
// The LDS counter is drained after the barrier, when other waves may already have read.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_wait_after_barrier(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    asm volatile("s_barrier\n\ts_waitcnt lgkmcnt(0)" ::: "memory");  // want: error barrier-unfenced
    out[g] = line[255 - t];
}
