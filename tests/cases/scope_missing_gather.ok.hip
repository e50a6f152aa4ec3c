// expect: none
// arch: gfx942
// open: global-race
// The consumer acquires at device scope.
#include "gpu.h"

__global__ void BLOCK(256) scope_missing_gather(const int* in, int* mid, int* out, int* ready) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (blockIdx.x % 2 == 0) {
        mid[g] = in[g];
        __syncthreads();
        if (t == 0)
            __scoped_atomic_store_n(ready + blockIdx.x, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    } else {
        while (!__scoped_atomic_load_n(ready + blockIdx.x - 1, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
        out[g] = mid[g - 256];
    }
}
