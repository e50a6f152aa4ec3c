// expect: none
// arch: gfx942
// The XOR key is masked to the width of a row.
#include "gpu.h"

__global__ void BLOCK(192) bounds_swizzle_mask(const float* in, float* out) {
    __shared__ float tile[192];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 192 + t;
    const unsigned slot = t ^ (t / 8 % 8);
    tile[slot] = in[g];
    __syncthreads();
    out[g] = tile[slot ^ 1];
}
