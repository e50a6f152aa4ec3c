// expect: none
// arch: gfx942
// An atomic exchange is what fills the counters, so nothing unwritten is ever used.
#include "gpu.h"

__global__ void BLOCK(128) uninit_filled_by_exchange(int* out) {
    __shared__ int counter[128];
    const unsigned t = threadIdx.x;
    __scoped_atomic_exchange_n(&counter[t], 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
    __syncthreads();
    atomicAdd(&counter[t / 2], 1);
    __syncthreads();
    out[t] = counter[127 - t];
}
