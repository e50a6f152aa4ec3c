// expect: none
// arch: gfx1200
// The only path that skips the wait ends in a trap.
#include "gpu.h"

__global__ void BLOCK(128) split_trap_path(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_amdgcn_s_barrier_signal(-1);
    if (n < 0)
        __builtin_trap();
    __builtin_amdgcn_s_barrier_wait(-1);
    out[g] = in[g];
}
