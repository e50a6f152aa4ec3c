// expect: none
// arch: gfx1250
// open: global-race
// Workgroups of a cluster swap values through a plain workspace.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) restrict_sync_cluster(const float* in, float* out, float* work) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    work[g] = in[g];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    __builtin_amdgcn_s_cluster_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    out[g] = work[g ^ 128];
}
