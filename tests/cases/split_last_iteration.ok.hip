// expect: none
// arch: gfx1200
// The signal for the next iteration is left out in the last one.
#include "gpu.h"

__global__ void BLOCK(128) split_last_iteration(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (n <= 0)
        return;
    float sum = 0;
    __builtin_amdgcn_s_barrier_signal(-1);
    for (int k = 0; k < n; ++k) {
        __builtin_amdgcn_s_barrier_wait(-1);
        sum += in[g + k];
        if (k + 1 < n)
            __builtin_amdgcn_s_barrier_signal(-1);
    }
    out[g] = sum;
}
