// expect: none
// arch: gfx942
// Each step ends with a barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_two_arrays_table(const float* in, float* out, int steps) {
    __shared__ float a[256], b[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float* buffers[2] = {a, b};
    a[t] = in[g];
    __syncthreads();
    for (int k = 0; k < steps; ++k) {
        buffers[~k & 1][t] = buffers[k & 1][255 - t] * 2;
        __syncthreads();
    }
    out[g] = buffers[steps & 1][t];
}

// open: lds-uninit
