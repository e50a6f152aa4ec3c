// expect: lds-race
// arch: gfx1200
// The other wave's element is read after the signal but before the wait.
#include "gpu.h"

__global__ void BLOCK(128) race_inside_split(const float* in, float* out) {
    __shared__ float line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    line[t] = in[g];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
    const float v = line[127 - t];  // want: error lds-race
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    out[g] = v;
}
