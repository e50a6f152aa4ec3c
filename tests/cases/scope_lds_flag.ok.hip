// expect: none
// arch: gfx942
// The LDS flag has workgroup scope.
#include "gpu.h"

constexpr int kScope = __MEMORY_SCOPE_WRKGRP;

__global__ void BLOCK(128) scope_lds_flag(const int* in, int* out) {
    __shared__ int value, ready;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (t == 0)
        ready = 0;
    __syncthreads();
    if (t == 0) {
        value = in[g];
        __scoped_atomic_store_n(&ready, 1, __ATOMIC_RELEASE, kScope);
    } else if (t >= 64) {
        while (!__scoped_atomic_load_n(&ready, __ATOMIC_ACQUIRE, kScope)) {}
        out[g] = value;
    }
}

// open: lds-race
