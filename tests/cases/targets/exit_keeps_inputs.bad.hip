// expect: barrier-unbalanced
// arch: gfx1200
// Unlike a trap, the end of a wave rules out no input: the signal is left unawaited.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out, int count) {
    const unsigned t = threadIdx.x;
    __builtin_amdgcn_s_barrier_signal(-1);  // want: error barrier-unbalanced
    if (count == 0) __builtin_amdgcn_endpgm();
    __builtin_amdgcn_s_barrier_wait(-1);
    out[t] = in[t];
}
