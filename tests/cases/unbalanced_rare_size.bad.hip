// expect: barrier-unbalanced
// arch: gfx1200
// A fast path for sizes that are multiples of 4096 returns between the signal and the wait.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_rare_size(const float* in, float* out, unsigned n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_amdgcn_s_barrier_signal(-1);  // want: error barrier-unbalanced
    if (n > 100000 && n % 4096 == 0) {
        out[g] = 0;
        return;
    }
    __builtin_amdgcn_s_barrier_wait(-1);
    out[g] = in[g];
}
