// expect: barrier-unbalanced
// arch: gfx1200
// A case falls through into the next and waits twice for one signal.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_switch(const float* in, float* out, int mode) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float v = in[g];
    __builtin_amdgcn_s_barrier_signal(-1);
    switch (mode) {
    case 1:
        v *= 3;
        __builtin_amdgcn_s_barrier_wait(-1);
    default:
        v += 1;
        __builtin_amdgcn_s_barrier_wait(-1);  // want: error barrier-unbalanced
    }
    out[g] = v;
}
