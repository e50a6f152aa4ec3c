// expect: fence-scope
// arch: gfx942
// Split-K blocks add to one tile in turn, and pass the turn on with no device fence.
#include "gpu.h"

__global__ void BLOCK(256) scope_turnstile(const float* in, float* out, int* turn) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        while (__scoped_atomic_load_n(turn, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) != (int)blockIdx.x) {}
    __syncthreads();
    out[t] += in[g];
    __syncthreads();  // want: error fence-scope
    if (t == 0)
        atomicAdd(turn, 1);
}
