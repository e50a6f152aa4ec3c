// expect: none
// arch: gfx942
// The read and write stages are counters that wrap at three and never meet.
#include "gpu.h"

__global__ void BLOCK(256) ring_wrapping_counter(const float* in, float* out, int tiles) {
    __shared__ float ring[3][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    int read = 0, write = 1;
    ring[0][t] = in[g];
    float sum = 0;
    for (int k = 0; k < tiles; ++k) {
        __syncthreads();
        ring[write][t] = in[(size_t)k * 256 + t];
        sum += ring[read][255 - t];
        if (++read == 3)
            read = 0;
        if (++write == 3)
            write = 0;
    }
    out[g] = sum;
}
