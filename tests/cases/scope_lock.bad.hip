// expect: fence-scope
// arch: gfx942
// A lock that all blocks share is taken and released at workgroup scope.
#include "gpu.h"

constexpr int kScope = __MEMORY_SCOPE_WRKGRP;

__global__ void BLOCK(64) scope_lock(const float* in, float* total, int* lock) {
    if (threadIdx.x != 0)
        return;
    while (__scoped_atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE, kScope)) {}  // want: error fence-scope
    *total += in[blockIdx.x];
    __scoped_atomic_store_n(lock, 0, __ATOMIC_RELEASE, kScope);  // want: error fence-scope
}
