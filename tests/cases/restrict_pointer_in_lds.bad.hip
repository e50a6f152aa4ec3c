// expect: noalias-lds
// arch: gfx942
// The LDS pointer is itself kept in LDS, and is then exchanged through a restrict parameter.
#include "gpu.h"

__device__ float mirror(float* __restrict__ p, float v) {  // want: error noalias-lds
    p[threadIdx.x] = v;
    __syncthreads();
    return p[255 - threadIdx.x];
}

__global__ void BLOCK(256) restrict_pointer_in_lds(const float* in, float* out) {
    __shared__ float line[256];
    __shared__ float* current;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        current = line;
    __syncthreads();
    out[g] = mirror(current, in[g]);
}
