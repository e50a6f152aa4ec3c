// expect: none
// arch: gfx1100
// From gfx10 on, stores to global memory have a counter of their own.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    out[t] = in[t];
    asm volatile("s_waitcnt_vscnt null, 0\n s_barrier\n buffer_gl0_inv" ::: "memory");
    out[256 + t] = out[255 - t];
}
