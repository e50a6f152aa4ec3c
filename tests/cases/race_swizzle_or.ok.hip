// expect: none
// arch: gfx942
// XOR permutes the columns of each row.
#include "gpu.h"

__device__ inline unsigned at(unsigned row, unsigned col) { return row * 16 + (col ^ row); }

__global__ void BLOCK(256) race_swizzle_or(const float* in, float* out) {
    __shared__ float tile[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    tile[at(t / 16, t % 16)] = in[g];
    __syncthreads();
    out[g] = tile[at(t % 16, t / 16)];
}
