// expect: none
// arch: gfx942
// The tile is written and read with the same row length.
#include "gpu.h"

__global__ void BLOCK(256) uninit_padding_column(const float* in, float* out) {
    __shared__ float tile[16 * 17];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    tile[t / 16 * 17 + t % 16] = in[g];
    __syncthreads();
    out[g] = tile[t % 16 * 17 + t / 16];
}
