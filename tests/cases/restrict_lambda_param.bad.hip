// expect: noalias-lds
// arch: gfx942
// A generic lambda takes the exchange buffer as a restrict parameter.
#include "gpu.h"

__global__ void BLOCK(256) restrict_lambda_param(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    auto smooth = [t](auto* __restrict__ p, float v) {  // want: error noalias-lds
        p[t] = v;
        __syncthreads();
        if (t < 128)
            p[t + 128] += v;
        __syncthreads();
        return p[t];
    };
    out[g] = smooth(line, in[g]);
}
