// expect: lds-bounds
// arch: gfx942
// The stage is taken modulo three in a ring of two buffers.
#include "gpu.h"

__global__ void BLOCK(256) bounds_runtime_ring(const float* in, float* out, int tiles) {
    __shared__ float ring[2][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float sum = 0;
    for (int k = 0; k < tiles; ++k) {
        ring[k % 3][t] = in[(size_t)k * 256 + t];  // want: warning lds-bounds
        __syncthreads();
        sum += ring[k % 3][255 - t];  // want: warning lds-bounds
    }
    out[g] = sum;
}
