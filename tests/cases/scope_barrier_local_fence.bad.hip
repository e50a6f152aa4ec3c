// expect: fence-scope
// arch: gfx942
// Waves swap global data across a barrier whose fences cover LDS only.
#include "gpu.h"

__global__ void BLOCK(128) scope_barrier_local_fence(const float* in, float* out, float* work) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    work[g] = in[g];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");  // want: error fence-scope
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
    out[g] = work[g ^ 64];
}
