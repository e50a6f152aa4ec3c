// expect: lds-race
// arch: gfx942
// A 16 x 16 block transposes a tile with no barrier between the store and the mirrored load.
#include "gpu.h"

__attribute__((amdgpu_flat_work_group_size(256, 256))) __global__ void race_transpose_2d(const float* in, float* out) {
    __builtin_assume(__builtin_amdgcn_workgroup_size_x() == 16 && blockDim.y == 16);
    __shared__ float tile[16][17];
    const unsigned x = threadIdx.x, y = threadIdx.y;
    const size_t g = (size_t)blockIdx.x * 256 + y * 16 + x;
    tile[y][x] = in[g];
    out[g] = tile[x][y];  // want: error lds-race
}
