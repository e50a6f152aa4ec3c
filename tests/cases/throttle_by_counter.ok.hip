// expect: none
// arch: gfx942
// The relaxed counter only paces the blocks, and each keeps its own scratch.
#include "gpu.h"

__global__ void BLOCK(64) throttle_by_counter(const float* in, float* out, float* scratch, int* started) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 64 + t;
    scratch[g] = in[g];
    if (t == 0) {
        while (__scoped_atomic_load_n(started, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) + 8 < blockIdx.x) {
        }
        atomicAdd(started, 1);
    }
    __syncthreads();
    out[g] = scratch[g ^ 1];
}
