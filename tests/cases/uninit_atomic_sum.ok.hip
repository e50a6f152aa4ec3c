// expect: none
// arch: gfx942
// The accumulator is cleared first.
#include "gpu.h"

__global__ void BLOCK(256) uninit_atomic_sum(const int* in, int* out) {
    __shared__ int sums[4];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t < 4)
        sums[t] = 0;
    __syncthreads();
    atomicAdd(&sums[t % 4], in[g]);
    __syncthreads();
    out[g] = sums[t / 64];
}
