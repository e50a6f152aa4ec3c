// expect: none
// arch: gfx1200
// Each case waits once.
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
        break;
    default:
        v += 1;
        __builtin_amdgcn_s_barrier_wait(-1);
    }
    out[g] = v;
}
