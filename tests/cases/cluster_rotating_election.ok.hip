// expect: none
// arch: gfx1250
// A different single wave signals on each trip.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) cluster_rotating_election(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    for (int k = 0; k < n; ++k) {
        __syncthreads();
        if (__builtin_amdgcn_readfirstlane(t / 32) == (k & 3))
            __builtin_amdgcn_s_barrier_signal(-3);
        out[g] += in[k];
        __builtin_amdgcn_s_barrier_wait(-3);
    }
}

// open: barrier-unbalanced
