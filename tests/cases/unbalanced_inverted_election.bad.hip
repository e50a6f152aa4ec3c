// expect: barrier-unbalanced
// arch: gfx1250
// Every wave but the first signals the cluster barrier.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) unbalanced_inverted_election(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    const bool first = __builtin_amdgcn_s_barrier_signal_isfirst(-1);
    __builtin_amdgcn_s_barrier_wait(-1);
    if (!first)
        __builtin_amdgcn_s_barrier_signal(-3);  // want: error barrier-unbalanced
    __builtin_amdgcn_s_barrier_wait(-3);
    out[g] = in[g];
}
