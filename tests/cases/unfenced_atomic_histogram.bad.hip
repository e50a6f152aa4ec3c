// expect: barrier-unfenced
// arch: gfx942
// LDS atomics are followed by a bare barrier before the bins are read.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_atomic_histogram(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __shared__ int bins[256];
    bins[t] = 0;
    __syncthreads();
    __scoped_atomic_fetch_add(bins + (in[g] & 255), 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
    __builtin_amdgcn_s_barrier();  // want: warning barrier-unfenced
    out[g] = bins[t];
}
