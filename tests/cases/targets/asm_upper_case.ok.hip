// expect: none
// arch: gfx90a
// The assembler ignores letter case.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    __shared__ float ring[256];
    ring[t] = in[t];
    asm volatile("S_WAITCNT vmcnt(0) & LGKMCNT(0)\n\tS_BARRIER" ::: "memory");
    out[t] = ring[(t + 64) % 256];
}
