// expect: noalias-lds
// arch: gfx942
// One wave hands LDS to another through a flag while a restrict parameter covers it.
#include "gpu.h"

__device__ float pass(float* __restrict__ slot, int* flag, float v) {  // want: error noalias-lds
    if (threadIdx.x == 0) {
        *slot = v;
        __scoped_atomic_store_n(flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_WRKGRP);
    }
    if (threadIdx.x < 64)
        return v;
    while (!__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_WRKGRP)) {
    }
    return *slot;
}

__global__ void BLOCK(128) restrict_lds_flag_wait(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ float slot;
    __shared__ int flag;
    if (t == 0)
        flag = 0;
    __syncthreads();
    out[g] = pass(&slot, &flag, in[g]);
}
