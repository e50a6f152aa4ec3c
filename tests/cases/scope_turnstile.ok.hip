// expect: none
// arch: gfx942
// open: global-race
// The turn is passed on behind a device fence.
#include "gpu.h"

__global__ void BLOCK(256) scope_turnstile(const float* in, float* out, int* turn) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        while (__scoped_atomic_load_n(turn, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) != (int)blockIdx.x) {}
    __syncthreads();
    out[t] += in[g];
    __threadfence();
    __syncthreads();
    if (t == 0)
        atomicAdd(turn, 1);
}
