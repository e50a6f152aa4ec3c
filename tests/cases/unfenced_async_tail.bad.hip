// expect: barrier-unfenced
// arch: gfx1250
// The last trip issues no copy, so a count of one leaves its own tile in flight.
#include "gpu.h"

__device__ inline void copy_async(const int* from, int* to) {
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(from), AS_LDS(to), 0, 0);
}

__global__ void BLOCK(128) unfenced_async_tail(const int* in, int* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int stage[2][128];
    int sum = 0;
    if (n < 1)
        return;
    copy_async(in + g, stage[0] + t);
    for (int k = 0; k < n; ++k) {
        if (k + 1 < n) {
            copy_async(in + g + k, stage[(k + 1) & 1] + t);
            __builtin_amdgcn_s_wait_asynccnt(1);
        } else
            __builtin_amdgcn_s_wait_asynccnt(1);
        __syncthreads();  // want: error barrier-unfenced
        sum += stage[k & 1][127 - t];
        __syncthreads();
    }
    out[g] = sum;
}
