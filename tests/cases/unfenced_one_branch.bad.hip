// expect: barrier-unfenced
// arch: gfx942
// Only one side of a uniform branch has the release fence.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_one_branch(const float* in, float* out, int negate) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (negate) {
        line[t] = -in[g];
    } else {
        line[t] = in[g];
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    }
    __builtin_amdgcn_s_barrier();  // want: error barrier-unfenced
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    out[g] = line[255 - t];
}
