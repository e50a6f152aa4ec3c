// expect: barrier-unbalanced
// arch: gfx1200
// The signal needs n > 1 and the wait n > 0, so n == 1 hangs.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_near_conditions(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (n > 1)
        __builtin_amdgcn_s_barrier_signal(-1);
    out[g] = in[g];
    if (n > 0)
        __builtin_amdgcn_s_barrier_wait(-1);  // want: error barrier-unbalanced
}
