// expect: lds-race
// arch: gfx942
// A scheduling barrier stands where a workgroup barrier is needed.
#include "gpu.h"

__global__ void BLOCK(256) race_sched_barrier(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __builtin_amdgcn_sched_barrier(0);
    out[g] = line[255 - t];  // want: error lds-race
}
