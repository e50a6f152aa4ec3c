// expect: lds-race
// arch: gfx1100
// Lanes 32 apart exchange under a wave barrier, but a wave of this target has 32 lanes.
#include "gpu.h"

__global__ void BLOCK(128) race_wave32_exchange(const float* in, float* out) {
    __shared__ float line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    line[t] = in[g];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
    out[g] = line[t ^ 32];  // want: error lds-race
}
