// expect: none
// arch: gfx942
// One lane of each wave updates an LDS total under a workgroup-scope lock.
#include "gpu.h"

__global__ void BLOCK(256) lds_spin_lock(const float* in, float* out) {
    __shared__ int lock;
    __shared__ float total;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        lock = 0, total = 0;
    __syncthreads();
    if (t % 64 == 0) {
        while (__scoped_atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP)) {}
        total += in[g];
        __scoped_atomic_store_n(&lock, 0, __ATOMIC_RELEASE, __MEMORY_SCOPE_WRKGRP);
    }
    __syncthreads();
    out[g] = total;
}

// open: lds-race
