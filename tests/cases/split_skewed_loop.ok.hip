// expect: none
// arch: gfx1200
// Each iteration but the first waits for the previous signal, and the last signal is awaited after the loop.
#include "gpu.h"

__global__ void BLOCK(128) split_skewed_loop(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float sum = 0;
    for (int k = 0; k < n; ++k) {
        if (k > 0)
            __builtin_amdgcn_s_barrier_wait(-1);
        sum += in[g + k];
        __builtin_amdgcn_s_barrier_signal(-1);
    }
    if (n > 0)
        __builtin_amdgcn_s_barrier_wait(-1);
    out[g] = sum;
}
