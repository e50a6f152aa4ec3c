// expect: none
// arch: gfx942
// The addition is atomic.
#include "gpu.h"

__global__ void BLOCK(256) race_plain_increment(const int* in, int* out) {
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
