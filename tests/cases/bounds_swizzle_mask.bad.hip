// expect: lds-bounds
// arch: gfx942
// The XOR key is as wide as the row number, so it carries the last rows past the end of a 24-row tile.
#include "gpu.h"

__global__ void BLOCK(192) bounds_swizzle_mask(const float* in, float* out) {
    __shared__ float tile[192];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 192 + t;
    const unsigned slot = t ^ (t / 128 * 64);
    tile[slot] = in[g];  // want: error lds-bounds
    __syncthreads();
    out[g] = tile[slot ^ 1];  // want: error lds-bounds
}
