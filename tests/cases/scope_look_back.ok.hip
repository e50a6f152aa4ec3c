// expect: none
// arch: gfx942
// open: global-race
// The prefix is published behind a device fence.
#include "gpu.h"

__global__ void BLOCK(64) scope_look_back(const int* in, int* prefix, int* ready) {
    if (threadIdx.x != 0)
        return;
    const size_t b = blockIdx.x;
    int before = 0;
    if (b > 0) {
        while (!__scoped_atomic_load_n(ready + b - 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE))
            __builtin_amdgcn_s_sleep(1);
        __threadfence();
        before = prefix[b - 1];
    }
    prefix[b] = before + in[b];
    __threadfence();
    __scoped_atomic_store_n(ready + b, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
