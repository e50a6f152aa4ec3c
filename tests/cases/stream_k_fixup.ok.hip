// expect: none
// arch: gfx942
// open: global-race
// Peers publish partial tiles with an agent release, and the owner acquires each before adding it.
#include "gpu.h"

__global__ void BLOCK(128)
    stream_k_fixup(const float* __restrict__ in, float* __restrict__ out, float* partial, int* flags) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    float v = in[g];
    if (blockIdx.x % 4) {
        partial[g] = v;
        __threadfence();
        __syncthreads();
        if (t == 0)
            __scoped_atomic_store_n(flags + blockIdx.x, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    } else {
        for (int p = 1; p < 4; ++p) {
            if (t == 0)
                while (__scoped_atomic_load_n(flags + blockIdx.x + p, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) == 0)
                    __builtin_amdgcn_s_sleep(1);
            __syncthreads();
            v += partial[g + p * 128];
        }
        out[g] = v;
    }
}
