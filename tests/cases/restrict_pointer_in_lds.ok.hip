// expect: none
// arch: gfx942
// The parameter is an ordinary pointer.
#include "gpu.h"

__device__ float mirror(float* p, float v) {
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

// open: lds-bounds
