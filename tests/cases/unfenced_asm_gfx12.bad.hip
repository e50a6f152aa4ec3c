// expect: barrier-unfenced
// arch: gfx1200
// The asm barrier waits on the load counter, which does not cover LDS stores.
#include "gpu.h"

__global__ void BLOCK(128) unfenced_asm_gfx12(const float* in, float* out) {
    __shared__ float line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    line[t] = in[g];
    asm volatile("s_wait_loadcnt 0x0\n s_barrier_signal -1\n s_barrier_wait -1" ::: "memory");  // want: error barrier-unfenced
    out[g] = line[127 - t];
}
