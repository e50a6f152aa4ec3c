// expect: none
// arch: gfx942
// The bits are set atomically.
#include "gpu.h"

__global__ void BLOCK(128) race_bit_fields(const int* in, int* out) {
    __shared__ int masks[64];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (t < 64)
        masks[t] = 0;
    __syncthreads();
    __scoped_atomic_fetch_or(&masks[t % 64], (in[g] & 1) << t / 64, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
    __syncthreads();
    out[g] = masks[t / 2];
}
