// expect: none
// arch: sm_80
// flags: --block-size 256
// Each half of the block meets at a barrier of its own, with a count.
#include "ptx.h"

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ float ring[256];
    ring[t] = in[t];
    asm volatile("bar.sync %0, 128;" ::"r"(1 + t / 128) : "memory");
    out[t] = ring[t ^ 64];
}

// open: lds-race
