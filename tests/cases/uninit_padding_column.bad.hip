// expect: lds-uninit
// arch: gfx942
// The tile is written with a padded row length and read with the unpadded one, which lands on the padding.
#include "gpu.h"

__global__ void BLOCK(256) uninit_padding_column(const float* in, float* out) {
    __shared__ float tile[16 * 17];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    tile[t / 16 * 17 + t % 16] = in[g];
    __syncthreads();
    out[g] = tile[t % 16 * 16 + t / 16];  // want: error lds-uninit
}
