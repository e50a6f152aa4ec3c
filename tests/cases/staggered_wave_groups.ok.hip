// expect: none
// arch: gfx942
// One half of the waves runs a barrier behind the other, and both halves meet the same number of barriers.
#include "gpu.h"

__global__ void BLOCK(512) staggered_wave_groups(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 512 + t;
    const bool late = __builtin_amdgcn_readfirstlane(t / 256);
    float sum = 0;
    if (late)
        __builtin_amdgcn_s_barrier();
    for (int k = 0; k < n; ++k) {
        const float v = in[(size_t)k * 512 + t];
        __builtin_amdgcn_s_barrier();
        sum += v * v;
        __builtin_amdgcn_s_barrier();
    }
    if (!late)
        __builtin_amdgcn_s_barrier();
    out[g] = sum;
}
