// expect: barrier-unfenced
// arch: gfx942
// The fences are restricted to global memory, but the data is in LDS.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_global_only_fence(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "global");
    __builtin_amdgcn_s_barrier();  // want: error barrier-unfenced
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "global");
    out[g] = line[255 - t];
}
