// expect: none
// arch: gfx1200
// The two conditions are spelled differently but are the same.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_near_conditions(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (n > 1)
        __builtin_amdgcn_s_barrier_signal(-1);
    out[g] = in[g];
    if (!(n < 2))
        __builtin_amdgcn_s_barrier_wait(-1);
}
