// expect: barrier-unfenced
// arch: gfx1250
// Two batches may stay pending, so the first has not landed when it is read.
#include "gpu.h"

#if __has_builtin(__builtin_amdgcn_asyncmark)
#define CLOSE_BATCH() __builtin_amdgcn_asyncmark()
#define LEAVE_PENDING(n) __builtin_amdgcn_wait_asyncmark(n)
#else
#define CLOSE_BATCH()
#define LEAVE_PENDING(n) __builtin_amdgcn_s_wait_asynccnt(n)
#endif

__global__ void BLOCK(128) unfenced_async_batches(const int* in, int* out) {
    __shared__ int stage[2][128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    for (int k = 0; k < 2; ++k) {
        __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(in + 2 * g + k), AS_LDS(stage[k] + t), 0, 0);
        CLOSE_BATCH();
    }
    LEAVE_PENDING(2);
    __syncthreads();  // want: error barrier-unfenced
    const int first = stage[0][127 - t];
    LEAVE_PENDING(0);
    __syncthreads();
    out[g] = first - stage[1][127 - t];
}
