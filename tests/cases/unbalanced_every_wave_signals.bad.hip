// expect: barrier-unbalanced
// arch: gfx1250
// All four waves signal the cluster barrier, which expects one arrival per workgroup.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) unbalanced_every_wave_signals(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    const bool first = __builtin_amdgcn_s_barrier_signal_isfirst(-1);
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_s_barrier_signal(-3);  // want: error barrier-unbalanced
    __builtin_amdgcn_s_barrier_wait(-3);
    out[g] = in[g] + first;
}
