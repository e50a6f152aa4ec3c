// expect: none
// arch: gfx1250
// Only the producer wave copies, so only it has to wait.
#include "gpu.h"

__device__ inline void copy_async(const int* from, int* to) {
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(from), AS_LDS(to), 0, 0);
}

__global__ void BLOCK(128) async_producer_wave(const int* in, int* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int stage[2][128];
    int sum = 0;
    const bool producer = __builtin_amdgcn_readfirstlane(t) < 32;
    for (int k = 0; k < n; ++k) {
        if (producer) {
            for (int i = 0; i < 4; ++i)
                copy_async(in + k * 128L + i * 32 + t, stage[k & 1] + i * 32 + t);
            __builtin_amdgcn_s_wait_asynccnt(0);
        }
        __syncthreads();
        if (!producer)
            sum += stage[k & 1][127 - t];
    }
    out[g] = sum;
}
