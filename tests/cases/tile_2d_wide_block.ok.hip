// expect: none
// arch: gfx942
// The block is 32 x 8, and each thread moves four rows of a 32 x 32 tile.
#include "gpu.h"

__attribute__((amdgpu_flat_work_group_size(256, 256))) __global__ void tile_2d_wide_block(const float* in, float* out) {
    __shared__ float tile[32][33];
    const unsigned x = threadIdx.x, y = threadIdx.y;
    const size_t base = (size_t)blockIdx.x * 1024;
    for (unsigned j = 0; j < 32; j += 8)
        tile[y + j][x] = in[base + (y + j) * 32 + x];
    __syncthreads();
    for (unsigned j = 0; j < 32; j += 8)
        out[base + (y + j) * 32 + x] = tile[x][y + j];
}
