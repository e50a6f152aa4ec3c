// expect: barrier-unfenced
// arch: gfx1100
// The gfx9 encoding of vmcnt(0) leaves the LDS counter of gfx11 alone.
#include "gpu.h"

__global__ void BLOCK(128) unfenced_gfx11_encoding(const float* in, float* out) {
    __shared__ float line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    line[t] = in[g];
    COMPILER_BARRIER();
    __builtin_amdgcn_s_waitcnt(0x0f70);
    __builtin_amdgcn_s_barrier();  // want: error barrier-unfenced
    COMPILER_BARRIER();
    out[g] = line[127 - t];
}
