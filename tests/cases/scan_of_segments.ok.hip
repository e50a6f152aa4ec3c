// expect: none
// arch: gfx942
// The segment size is a power of two, as the mask shows; other sizes would make threads collide.
#include "gpu.h"

__global__ void BLOCK(256) spread(const int* in, int* out, unsigned size) {
    __shared__ int padded[512];
    const unsigned start = 2 * threadIdx.x - (threadIdx.x & (size - 1));
    if (size < 2) return;
    padded[start] = 0;
    padded[start + size] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = padded[start + size] + padded[start + size - 1];
}

// open: lds-bounds, lds-race, lds-uninit
