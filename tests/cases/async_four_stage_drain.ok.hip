// expect: none
// arch: gfx1250
// The wait count falls with the number of tiles left.
#include "gpu.h"

__device__ inline void copy_async(const int* from, int* to) {
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(from), AS_LDS(to), 0, 0);
}

__global__ void BLOCK(128) async_four_stage_drain(const int* in, int* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int ring[4][128];
    int sum = 0;
    for (int k = 0; k < 3; ++k)
        if (k < n)
            copy_async(in + g + k, ring[k] + t);
    for (int k = 0; k < n; ++k) {
        const int left = n - 1 - k;
        if (left >= 2)
            __builtin_amdgcn_s_wait_asynccnt(2);
        else if (left == 1)
            __builtin_amdgcn_s_wait_asynccnt(1);
        else
            __builtin_amdgcn_s_wait_asynccnt(0);
        __syncthreads();
        if (k + 3 < n)
            copy_async(in + g + k + 3, ring[(k + 3) & 3] + t);
        sum += ring[k & 3][127 - t];
    }
    out[g] = sum;
}

// open: barrier-unfenced
