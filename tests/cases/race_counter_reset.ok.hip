// expect: none
// arch: gfx942
// The counter is cleared a barrier before the first addition.
#include "gpu.h"

__global__ void BLOCK(256) race_counter_reset(const int* in, int* out) {
    __shared__ int total;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        total = 0;
    __syncthreads();
    atomicAdd(&total, in[g]);
    __syncthreads();
    out[g] = total;
}
