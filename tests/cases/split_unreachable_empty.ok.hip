// expect: none
// arch: gfx1200
// An empty problem is declared unreachable, so the prologue's signal always finds its wait.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) split_unreachable_empty(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (n <= 0)
        __builtin_unreachable();
    float sum = 0;
    arrive();
    for (int k = 0; k < n; ++k) {
        depart();
        sum += in[g + k];
        if (k + 1 < n)
            arrive();
    }
    out[g] = sum;
}
