// expect: none
// arch: gfx942
// The two buffers change roles in each step.
#include "gpu.h"

__global__ void BLOCK(256) race_pointer_swap(const float* in, float* out, int steps) {
    __shared__ float a[256], b[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float *from = a, *to = b;
    from[t] = in[g];
    __syncthreads();
    for (int k = 0; k < steps; ++k) {
        to[t] = from[t] + from[(t + 64) % 256];
        __syncthreads();
        float* const old = from;
        from = to;
        to = old;
    }
    out[g] = from[t];
}
