// expect: none
// arch: gfx942
// The lambda ends with a barrier, so it can be called again.
#include "gpu.h"

__global__ void BLOCK(256) race_lambda_stage(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    auto exchange = [&](float v, unsigned mask) {
        line[t] = v;
        __syncthreads();
        const float other = line[t ^ mask];
        __syncthreads();
        return v + other;
    };
    out[g] = exchange(exchange(in[g], 64), 128);
}
