// expect: none
// arch: gfx942
// open: global-race
// The grid barrier of eight blocks releases and acquires at device scope.
#include "gpu.h"

__global__ void BLOCK(256) scope_grid_barrier(const float* in, float* mid, float* out, int* arrived) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    mid[g] = in[g] * 2;
    __threadfence();
    __syncthreads();
    if (t == 0) {
        atomicAdd(arrived, 1);
        while (__scoped_atomic_load_n(arrived, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) < 8) {}
    }
    __syncthreads();
    __threadfence();
    out[g] = mid[(g + 256) % 2048];
}
