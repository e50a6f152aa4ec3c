// expect: none
// arch: gfx1100
// open: global-race
// The acquire fence follows the spin.
#include "gpu.h"

__device__ void await(int* flag) {
    for (;;) {
        if (__scoped_atomic_load_n(flag, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))
            break;
        __builtin_amdgcn_s_sleep(2);
    }
    __threadfence();
}

__global__ void BLOCK(64) scope_acquire_before_spin(const float* in, float* out, float* work, int* flag) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 64 + t;
    if (blockIdx.x == 0) {
        work[t] = in[t];
        __threadfence();
        __syncthreads();
        if (t == 0)
            __scoped_atomic_store_n(flag, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    } else {
        await(flag);
        out[g] = work[63 - t];
    }
}
