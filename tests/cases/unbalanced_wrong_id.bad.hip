// expect: barrier-unbalanced
// arch: gfx1250
// The workgroup barrier is signalled, but the cluster barrier is awaited.
#include "gpu.h"

CLUSTER(2) __global__ void BLOCK(128) unbalanced_wrong_id(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_amdgcn_s_barrier_signal(-1);  // want: error barrier-unbalanced
    const float v = in[g];
    __builtin_amdgcn_s_barrier_wait(-3);  // want: error barrier-unbalanced
    out[g] = v;
}
