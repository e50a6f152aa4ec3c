// expect: lds-race
// arch: gfx942
// A lambda that exchanges through LDS is called twice, and the second store can overtake the first load.
#include "gpu.h"

__global__ void BLOCK(256) race_lambda_stage(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    auto exchange = [&](float v, unsigned mask) {
        line[t] = v;
        __syncthreads();
        const float other = line[t ^ mask];
        return v + other;
    };
    out[g] = exchange(exchange(in[g], 64), 128);  // want: error lds-race
}
