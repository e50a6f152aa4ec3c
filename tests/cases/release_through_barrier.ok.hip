// expect: none
// arch: gfx942
// open: global-race
// All threads write, a barrier gathers them, and one thread's device release publishes the whole block.
#include "gpu.h"

__global__ void BLOCK(256) release_through_barrier(const int* in, int* mid, int* out, int* ready) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    mid[g] = in[g];
    __syncthreads();
    if (t == 0) {
        __scoped_atomic_store_n(ready + blockIdx.x, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
        if (blockIdx.x > 0)
            while (!__scoped_atomic_load_n(ready + blockIdx.x - 1, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
    }
    __syncthreads();
    out[g] = blockIdx.x > 0 ? mid[g - 256] : 0;
}
