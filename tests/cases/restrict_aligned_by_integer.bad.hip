// expect: noalias-lds
// arch: gfx942
// Dynamic LDS is aligned through an integer and then exchanged through a restrict parameter.
#include "gpu.h"

__device__ float mirror(float* __restrict__ p, float v) {  // want: error noalias-lds
    p[threadIdx.x] = v;
    __syncthreads();
    return p[255 - threadIdx.x];
}

__global__ void BLOCK(256) restrict_aligned_by_integer(const float* in, float* out) {
    extern __shared__ char pool[];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = mirror((float*)(((size_t)pool + 15) & ~(size_t)15), in[g]);
}
