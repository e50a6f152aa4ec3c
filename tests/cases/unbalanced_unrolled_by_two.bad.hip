// expect: barrier-unbalanced
// arch: gfx1200
// The tail of a loop unrolled by two waits even when no trip is left.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);  // want: error barrier-unbalanced
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) unbalanced_unrolled_by_two(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (n <= 0)
        return;
    float sum = 0;
    auto step = [&](int k) {
        depart();
        sum += in[g + k];
        if (k + 1 < n)
            arrive();
    };
    arrive();
    int k = 0;
    for (; k + 1 < n; k += 2) {
        step(k);
        step(k + 1);
    }
    if (k <= n)
        step(k);
    out[g] = sum;
}
