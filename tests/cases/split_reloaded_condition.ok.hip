// expect: none
// arch: gfx1200
// The signal and the wait test the same word of a read-only argument, which is loaded twice.
#include "gpu.h"

__global__ void BLOCK(128) split_reloaded_condition(const float* in, float* out, const int* __restrict__ options) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (options[1])
        __builtin_amdgcn_s_barrier_signal(-1);
    out[g] = in[g];
    if (options[1])
        __builtin_amdgcn_s_barrier_wait(-1);
}
