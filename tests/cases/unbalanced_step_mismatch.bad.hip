// expect: barrier-unbalanced
// arch: gfx1200
// The loop steps by 32 but looks only one element ahead before it signals.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) unbalanced_step_mismatch(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float sum = 0;
    if (n > 0)
        arrive();
    for (int k = 0; k < n; k += 32) {
        depart();
        sum += in[g + k];
        if (k + 1 < n)
            arrive();  // want: error barrier-unbalanced
    }
    out[g] = sum;
}
