// expect: barrier-unfenced
// arch: gfx942
// Nothing stops the optimizer from moving the store past the waitcnt and barrier builtins.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_movable_store(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __builtin_amdgcn_s_waitcnt(LGKMCNT(0));
    __builtin_amdgcn_s_barrier();  // want: warning barrier-unfenced
    out[g] = line[255 - t];
}
