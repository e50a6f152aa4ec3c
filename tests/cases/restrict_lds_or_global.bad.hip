// expect: noalias-lds, noalias-sync
// arch: gfx942
// Short rows use LDS and long rows global scratch, and both go to one restrict parameter.
#include "gpu.h"

__device__ float mirror(float* __restrict__ p, float v) {  // want: error noalias-lds, error noalias-sync
    p[threadIdx.x] = v;
    __syncthreads();
    return p[255 - threadIdx.x];
}

__global__ void BLOCK(256) restrict_lds_or_global(const float* in, float* out, float* scratch, int length) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = mirror(length <= 256 ? line : scratch + (g - t), in[g]);
}
