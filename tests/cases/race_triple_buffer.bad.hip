// expect: lds-race
// arch: gfx942
// The prefetch runs three tiles ahead in a ring of three, so it refills the tile being read.
#include "gpu.h"

constexpr int kAhead = 3;

__global__ void BLOCK(256) race_triple_buffer(const float* in, float* out, int tiles) {
    __shared__ float ring[3][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (int k = 0; k < kAhead; ++k)
        ring[k][t] = in[k * 256 + t];
    float sum = 0;
    for (int k = 0; k < tiles; ++k) {
        __syncthreads();
        ring[(k + kAhead) % 3][t] = in[(size_t)(k + kAhead) * 256 + t];
        sum += ring[k % 3][255 - t];  // want: error lds-race
    }
    out[g] = sum;
}
