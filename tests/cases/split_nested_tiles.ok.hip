// expect: none
// arch: gfx1200
// The signal is left out only on the last trip of both loops.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) split_nested_tiles(const float* in, float* out, int m, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (m < 1 || n < 1)
        return;
    float sum = 0;
    arrive();
    for (int i = 0; i < m; ++i)
        for (int j = 0; j < n; ++j) {
            depart();
            sum += in[g + i + j];
            if (i + 1 < m || j + 1 < n)
                arrive();
        }
    out[g] = sum;
}

// open: barrier-unbalanced
