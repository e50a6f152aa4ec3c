// expect: none
// arch: gfx1250
// The copy is skipped when beta is zero, and awaited otherwise.
#include "gpu.h"

__device__ inline void copy_async(const int* from, int* to) {
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(from), AS_LDS(to), 0, 0);
}

__global__ void BLOCK(128) float_mode_async(const int* in, int* out, float beta) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int line[128];
    if (beta == 0)
        line[t] = 0;
    else
        copy_async(in + g, line + t);
    if (beta != 0)
        __builtin_amdgcn_s_wait_asynccnt(0);
    __syncthreads();
    out[g] = line[127 - t];
}
