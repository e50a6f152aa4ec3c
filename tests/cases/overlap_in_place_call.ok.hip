// expect: none
// arch: gfx942
// The source and the destination are different arrays.
#include "gpu.h"

__device__ void scale(float* __restrict__ to, const float* __restrict__ from) { to[threadIdx.x] = 2 * from[threadIdx.x]; }

__global__ void BLOCK(256) overlap_in_place_call(const float* in, float* out) {
    __shared__ float a[256], b[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    a[t] = b[t] = in[g];
    scale(a, b);
    out[g] = a[t];
}
