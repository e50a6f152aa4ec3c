// expect: noalias-overlap
// arch: gfx942
// The same LDS array is both the restrict source and the restrict destination.
#include "gpu.h"

__device__ void scale(float* __restrict__ to, const float* __restrict__ from) { to[threadIdx.x] = 2 * from[threadIdx.x]; }  // want: error noalias-overlap

__global__ void BLOCK(256) overlap_in_place_call(const float* in, float* out) {
    __shared__ float a[256], b[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    a[t] = b[t] = in[g];
    scale(a, a);
    out[g] = a[t];
}
