// expect: none
// arch: gfx942
// The ragged last tile is written and read under the same run-time bound.
#include "gpu.h"

__global__ void BLOCK(256) partial_tile_guard(const float* in, float* out, int n) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float sum = 0;
    for (int base = 0; base < n; base += 256) {
        const int count = n - base < 256 ? n - base : 256;
        if ((int)t < count)
            line[t] = in[base + t];
        __syncthreads();
        for (int j = 0; j < count; ++j)
            sum += line[j];
        __syncthreads();
    }
    out[g] = sum;
}

// open: lds-bounds, lds-uninit
