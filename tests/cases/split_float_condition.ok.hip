// expect: none
// arch: gfx1200
// The signal and the wait depend on the same floating-point argument.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__global__ void BLOCK(128) split_float_condition(const float* in, float* out, float beta) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (beta != 0)
        arrive();
    float v = in[g];
    if (beta == 0) {
        out[g] = v;
        return;
    }
    depart();
    out[g] = v + beta * out[g];
}
