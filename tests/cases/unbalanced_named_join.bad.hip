// expect: barrier-unbalanced
// arch: gfx1250
// The waves wait on a named barrier that they never joined.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_named_join(const float* in, float* out) {
    __shared__ __amdgpu_named_workgroup_barrier_t ready;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (t < 32)
        __builtin_amdgcn_s_barrier_init(&ready, 4);
    __syncthreads();
    __builtin_amdgcn_s_barrier_signal_var(&ready, 4);  // want: error barrier-unbalanced
    __builtin_amdgcn_s_barrier_wait(1);  // want: error barrier-unbalanced
    out[g] = in[g];
}
