// expect: lds-race
// arch: gfx942
// A uniform continue skips the barrier that protects the tile from the next refill.
#include "gpu.h"

__global__ void BLOCK(256) race_continue_skips_barrier(const float* in, float* out, const int* skip, int n) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float sum = 0;
    for (int k = 0; k < n; ++k) {
        line[t] = in[(size_t)k * 256 + t];  // want: error lds-race
        __syncthreads();
        sum += line[255 - t];
        if (skip[k])
            continue;
        sum *= 0.5f;
        __syncthreads();
    }
    out[g] = sum;
}
