// expect: none
// arch: gfx942
// The restrict helpers each run within one phase, and the barrier is in their caller.
#include "gpu.h"

__device__ void put(float* __restrict__ p, float v) { p[threadIdx.x] = v; }
__device__ float get(const float* __restrict__ p) { return p[255 - threadIdx.x]; }

__global__ void BLOCK(256) restrict_between_barriers(const float* in, float* out, int n) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float v = in[g];
    for (int k = 0; k < n; ++k) {
        put(line, v);
        __syncthreads();
        v += get(line);
        __syncthreads();
    }
    out[g] = v;
}
