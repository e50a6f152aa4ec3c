// expect: barrier-unbalanced
// arch: gfx1250
// The election assumes waves of 64, so two waves of 32 signal the cluster barrier.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) unbalanced_two_waves_elected(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __syncthreads();
    if (t < 64)
        __builtin_amdgcn_s_barrier_signal(-3);  // want: error barrier-unbalanced
    __builtin_amdgcn_s_barrier_wait(-3);
    out[g] = in[g];
}
