// expect: lds-race
// arch: gfx942
// The plane stride of an 8 x 8 x 4 block is half a plane, so neighbouring planes overlap.
#include "gpu.h"

__attribute__((amdgpu_flat_work_group_size(256, 256))) __global__ void race_plane_3d(const float* in, float* out) {
    __builtin_assume(__builtin_amdgcn_workgroup_size_x() == 8);
    __builtin_assume(__builtin_amdgcn_workgroup_size_y() == 8);
    __builtin_assume(__builtin_amdgcn_workgroup_size_z() == 4);
    __shared__ float cube[256];
    const unsigned x = threadIdx.x, y = threadIdx.y, z = threadIdx.z;
    const size_t g = (size_t)blockIdx.x * 256 + z * 64 + y * 8 + x;
    cube[z * 32 + y * 8 + x] = in[g];  // want: error lds-race
    __syncthreads();
    out[g] = cube[z * 32 + x * 8 + y];
}
