// expect: none
// arch: gfx942
// open: global-race
// The total is reached through an ordinary pointer.
#include "gpu.h"

__global__ void BLOCK(64) global_lock_restrict(const float* __restrict__ in, float* total, int* lock) {
    if (threadIdx.x != 0)
        return;
    while (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
    *total += in[blockIdx.x];
    __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
}
