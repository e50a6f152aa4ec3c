// expect: none
// arch: gfx942
// The LDS counter is drained before the barrier.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_wait_after_barrier(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory");
    out[g] = line[255 - t];
}
