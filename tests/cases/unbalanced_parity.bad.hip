// expect: barrier-unbalanced
// arch: gfx1250
// Even trips signal and odd trips wait, so an odd count leaves a signal open.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) unbalanced_parity(const float* in, float* out, unsigned n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float sum = 0;
    for (unsigned k = 0; k < n; ++k) {
        if (k % 2 == 0)
            arrive();  // want: error barrier-unbalanced
        else
            depart();
        sum += in[g + k];
    }
    out[g] = sum;
}
