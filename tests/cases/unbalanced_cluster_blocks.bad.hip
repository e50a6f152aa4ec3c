// expect: barrier-unbalanced
// arch: gfx1250
// Odd workgroups of the cluster skip the barrier that the even ones wait at.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) unbalanced_cluster_blocks(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (blockIdx.x % 2 == 0)
        __builtin_amdgcn_s_cluster_barrier();  // want: warning barrier-unbalanced
    out[g] = in[g];
}
