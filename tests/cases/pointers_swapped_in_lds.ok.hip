// expect: none
// arch: gfx942
// The source and the destination are pointers kept in LDS; the second buffer is read only once it is filled.
#include "gpu.h"

__global__ void BLOCK(128) smooth(float* data, int rounds) {
    __shared__ float even[128], odd[128];
    __shared__ float *from, *to;
    const unsigned t = threadIdx.x;
    even[t] = data[t];
    for (int round = 0; round < rounds; ++round) {
        if (t == 0) {
            from = round & 1 ? odd : even;
            to = round & 1 ? even : odd;
        }
        __syncthreads();
        const float mean = (from[t] + from[t ^ 64]) / 2;
        __syncthreads();
        to[t] = data[t] = mean;
        __syncthreads();
    }
}

// open: lds-bounds, lds-uninit
