// expect: none
// arch: gfx1250
// The async counter is drained before the barrier.
#include "gpu.h"

__global__ void BLOCK(128) unfenced_async_load(const int* in, int* out) {
    __shared__ int line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(in + g), AS_LDS(line + t), 0, 0);
    __builtin_amdgcn_s_wait_asynccnt(0);
    __syncthreads();
    out[g] = line[127 - t];
}
