// expect: barrier-unbalanced
// arch: gfx1250
// The cluster's owner waits twice, but its peer goes through the barrier once.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) unbalanced_cluster_ragged_exit(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_amdgcn_s_cluster_barrier();
    out[g] = in[g];
    if (__builtin_amdgcn_cluster_workgroup_id_x() == 0)
        __builtin_amdgcn_s_cluster_barrier();  // want: warning barrier-unbalanced
}
