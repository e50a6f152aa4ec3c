// expect: none
// arch: gfx942
// open: global-race
// Device fences enclose the guarded update.
#include "gpu.h"

__global__ void BLOCK(64) scope_cas_lock_unfenced(const float* in, float* total, int* lock) {
    if (threadIdx.x != 0)
        return;
    int seen;
    do
        seen = 0;
    while (!__scoped_atomic_compare_exchange_n(lock, &seen, 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE));
    __threadfence();
    *total += in[blockIdx.x];
    __threadfence();
    __scoped_atomic_exchange_n(lock, 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
