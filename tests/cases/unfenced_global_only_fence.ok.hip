// expect: none
// arch: gfx942
// The fences are restricted to LDS, where the data is.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_global_only_fence(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
    out[g] = line[255 - t];
}
