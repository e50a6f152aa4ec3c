// expect: lds-race
// arch: gfx942
// accept: undecided
// An assembler macro may hold anything, so the hand-over is neither an error nor cleared.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    __shared__ float ring[256];
    ring[t] = in[t];
    asm volatile("block_sync" ::: "memory");
    out[t] = ring[255 - t];
}

// open: lds-race
