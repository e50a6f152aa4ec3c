// expect: none
// arch: gfx942
// Keys are inserted by compare-and-swap with linear probing, and only the winner of a slot stores its value.
#include "gpu.h"

__global__ void BLOCK(256) lds_hash_table(const int* in, int* out) {
    __shared__ int keys[512], values[512];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (unsigned i = t; i < 512; i += 256)
        keys[i] = -1;
    __syncthreads();
    for (unsigned slot = in[g] * 137 % 512u;; slot = (slot + 1) % 512) {
        int empty = -1;
        if (__scoped_atomic_compare_exchange_n(&keys[slot], &empty, (int)t, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP)) {
            values[slot] = in[g];
            break;
        }
    }
    __syncthreads();
    out[g] = keys[t] >= 0 ? values[t] : 0;
}

// open: lds-bounds, lds-race, lds-uninit
