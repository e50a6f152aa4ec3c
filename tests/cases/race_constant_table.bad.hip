// expect: lds-race
// arch: gfx942
// A constant table maps two waves to the same row.
#include "gpu.h"

__device__ const int kRowOfWave[4] = {0, 2, 2, 3};

__global__ void BLOCK(256) race_constant_table(const float* in, float* out) {
    __shared__ float rows[4][64];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    rows[kRowOfWave[t / 64]][t % 64] = in[g];  // want: error lds-race
    __syncthreads();
    out[g] = rows[2][t % 64];
}
