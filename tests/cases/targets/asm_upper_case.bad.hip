// expect: lds-race
// arch: gfx90a
// In AMDGCN a semicolon starts a comment; it does not end a statement.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    __shared__ float ring[256];
    ring[t] = in[t];
    asm volatile("S_WAITCNT vmcnt(0) & LGKMCNT(0); S_BARRIER" ::: "memory");
    out[t] = ring[(t + 64) % 256];  // want: error lds-race
}
