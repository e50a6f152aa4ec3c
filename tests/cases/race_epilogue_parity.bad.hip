// expect: lds-race
// arch: gfx942
// The epilogue reuses buffer 0, which other waves still read when the trip count is odd.
#include "gpu.h"

__global__ void BLOCK(256) race_epilogue_parity(const float* in, float* out, unsigned tiles) {
    __shared__ float stage[2][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float sum = 0;
    for (unsigned k = 0; k < tiles; ++k) {
        stage[k & 1][t] = in[(size_t)k * 256 + t];
        __syncthreads();
        sum += stage[k & 1][255 - t];
    }
    float* spare = stage[0];
    spare[t] = sum;  // want: error lds-race
    __syncthreads();
    out[g] = spare[t ^ 64];
}
