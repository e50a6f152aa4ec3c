// expect: noalias-lds
// arch: gfx1200
// The caller signals, and the helper waits and reads what other waves write after its entry.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__device__ float collect(const float* __restrict__ line, int i) {  // want: error noalias-lds
    depart();
    return line[i];
}

__global__ void BLOCK(128) restrict_split_halves(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ float line[128];
    line[t] = in[g];
    arrive();
    out[g] = collect(line, 127 - t);
}
