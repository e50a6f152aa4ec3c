// expect: none
// arch: gfx1200
// A positive count has either whole tiles or a remainder, and each waits once.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) split_remainder_tail(const float* in, float* out, unsigned n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (!n)
        return;
    const unsigned whole = n / 32, rest = n % 32;
    float sum = 0;
    arrive();
    for (unsigned k = 0; k < whole; ++k) {
        depart();
        sum += in[g + k];
        if (k + 1 < whole || rest)
            arrive();
    }
    if (rest) {
        depart();
        sum += in[g];
    }
    out[g] = sum;
}
