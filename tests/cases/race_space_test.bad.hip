// expect: lds-race
// arch: gfx942
// The plain update is chosen for pointers into LDS.
#include "gpu.h"

__device__ void add_anywhere(float* target, float value) {
    if (__builtin_amdgcn_is_shared(target)) {
        *target += value;
    } else {
        __scoped_atomic_fetch_add(target, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    }
}

__global__ void BLOCK(256) block_total(const float* in, float* out) {
    __shared__ float total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    add_anywhere(&total, in[threadIdx.x]);  // want: error lds-race
    __syncthreads();
    out[threadIdx.x] = total;
}
