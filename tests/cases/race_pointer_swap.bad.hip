// expect: lds-race
// arch: gfx942
// The swap of the two buffers loses one of them, so from the second step on both pointers are the same.
#include "gpu.h"

__global__ void BLOCK(256) race_pointer_swap(const float* in, float* out, int steps) {
    __shared__ float a[256], b[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float *from = a, *to = b;
    from[t] = in[g];
    __syncthreads();
    for (int k = 0; k < steps; ++k) {
        to[t] = from[t] + from[(t + 64) % 256];  // want: error lds-race
        __syncthreads();
        from = to;
        to = from;
    }
    out[g] = from[t];
}
