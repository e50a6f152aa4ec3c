// expect: lds-race
// arch: gfx942
// Every thread adds to one counter with a plain read and write.
#include "gpu.h"

__global__ void BLOCK(256) race_plain_increment(const int* in, int* out) {
    __shared__ int total;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        total = 0;
    __syncthreads();
    total += in[g];  // want: error lds-race
    __syncthreads();
    out[g] = total;
}
