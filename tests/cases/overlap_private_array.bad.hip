// expect: noalias-overlap
// arch: gfx942
// Two restrict parameters reach the same element of a private array.
#include "gpu.h"

__device__ void add(float* __restrict__ to, const float* __restrict__ from) {  // want: error noalias-overlap
    for (int i = 0; i < 4; ++i)
        to[i] += from[i];
}

__global__ void BLOCK(256) overlap_private_array(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float v[8];
    for (int i = 0; i < 8; ++i)
        v[i] = in[g * 8 + i];
    add(v, v + 2);
    out[g] = v[0] + v[1] + v[2] + v[3];
}
