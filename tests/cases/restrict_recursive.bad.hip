// expect: noalias-lds
// arch: gfx942
// A recursive tree sum holds its LDS as restrict across its barriers.
#include "gpu.h"

__device__ void fold(float* __restrict__ line, unsigned half) {  // want: error noalias-lds
    if (threadIdx.x < half)
        line[threadIdx.x] += line[threadIdx.x + half];
    __syncthreads();
    if (half > 1)
        fold(line, half / 2);
}

__global__ void BLOCK(256) restrict_recursive(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __syncthreads();
    fold(line, 128);
    out[g] = line[0];
}
