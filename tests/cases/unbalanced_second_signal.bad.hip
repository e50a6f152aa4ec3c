// expect: barrier-unbalanced
// arch: gfx1200
// The prologue signals and so does the first iteration, with no wait between them.
#include "gpu.h"

__global__ void BLOCK(128) unbalanced_second_signal(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float sum = 0;
    __builtin_amdgcn_s_barrier_signal(-1);  // want: error barrier-unbalanced
    for (int k = 0; k < n; ++k) {
        __builtin_amdgcn_s_barrier_signal(-1);
        sum += in[g + k];
        __builtin_amdgcn_s_barrier_wait(-1);
    }
    __builtin_amdgcn_s_barrier_wait(-1);  // want: error barrier-unbalanced
    out[g] = sum;
}
