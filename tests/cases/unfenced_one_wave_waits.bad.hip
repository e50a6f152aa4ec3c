// expect: barrier-unfenced
// arch: gfx1250
// All waves copy, but only the first drains its counter.
#include "gpu.h"

__device__ inline void copy_async(const int* from, int* to) {
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(from), AS_LDS(to), 0, 0);
}

__global__ void BLOCK(128) unfenced_one_wave_waits(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int line[128];
    copy_async(in + g, line + t);
    if (t < 32)
        __builtin_amdgcn_s_wait_asynccnt(0);
    __syncthreads();  // want: error barrier-unfenced
    out[g] = line[127 - t];
}
