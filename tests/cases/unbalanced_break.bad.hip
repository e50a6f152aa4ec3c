// expect: barrier-unbalanced
// arch: gfx1200
// A uniform break leaves the loop between a signal and its wait.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_break(const float* in, float* out, int n, int stop) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float sum = 0;
    for (int k = 0; k < n; ++k) {
        __builtin_amdgcn_s_barrier_signal(-1);  // want: error barrier-unbalanced
        sum += in[g + k];
        if (k == stop)
            break;
        __builtin_amdgcn_s_barrier_wait(-1);
    }
    out[g] = sum;
}
