// expect: none
// arch: gfx942
// open: global-race
// The lock is taken and released at device scope.
#include "gpu.h"

constexpr int kScope = __MEMORY_SCOPE_DEVICE;

__global__ void BLOCK(64) scope_lock(const float* in, float* total, int* lock) {
    if (threadIdx.x != 0)
        return;
    while (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, kScope)) {}
    *total += in[blockIdx.x];
    __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, kScope);
}
