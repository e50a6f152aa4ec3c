// expect: none
// arch: gfx942
// An array that is both device and shared has its declared size, whatever the launch gives.
#include "gpu.h"

__device__ __shared__ unsigned state[256];

__global__ void BLOCK(256) bounds_file_scope(const unsigned* seeds, unsigned* out) {
    state[threadIdx.x] = seeds[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = state[threadIdx.x / 2];
}
