// expect: none
// arch: gfx942
// The release fence is on every path to the barrier.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_one_branch(const float* in, float* out, int negate) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (negate) {
        line[t] = -in[g];
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    } else {
        line[t] = in[g];
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    }
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    out[g] = line[255 - t];
}
