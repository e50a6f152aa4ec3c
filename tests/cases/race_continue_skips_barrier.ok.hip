// expect: none
// arch: gfx942
// The barrier comes before the continue.
#include "gpu.h"

__global__ void BLOCK(256) race_continue_skips_barrier(const float* in, float* out, const int* skip, int n) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float sum = 0;
    for (int k = 0; k < n; ++k) {
        line[t] = in[(size_t)k * 256 + t];
        __syncthreads();
        sum += line[255 - t];
        __syncthreads();
        if (skip[k])
            continue;
        sum *= 0.5f;
    }
    out[g] = sum;
}
