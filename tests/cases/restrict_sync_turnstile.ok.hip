// expect: none
// arch: gfx942
// open: global-race
// Blocks take turns to accumulate into a plain output.
#include "gpu.h"

__global__ void BLOCK(128) restrict_sync_turnstile(const float* __restrict__ in, float* out, int* turn) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (t == 0)
        while (__scoped_atomic_load_n(turn, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) != blockIdx.x) {
        }
    __syncthreads();
    out[t] += in[g];
    __threadfence();
    __syncthreads();
    if (t == 0)
        __scoped_atomic_fetch_add(turn, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
}
