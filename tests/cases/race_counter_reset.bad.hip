// expect: lds-race
// arch: gfx942
// Thread 0 clears the counter while other waves may already be adding to it.
#include "gpu.h"

__global__ void BLOCK(256) race_counter_reset(const int* in, int* out) {
    __shared__ int total;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        total = 0;
    atomicAdd(&total, in[g]);  // want: error lds-race
    __syncthreads();
    out[g] = total;
}
