// expect: lds-race
// arch: gfx942
// The swizzle uses OR where XOR was meant, so several threads of a row store to one column.
#include "gpu.h"

__device__ inline unsigned at(unsigned row, unsigned col) { return row * 16 + (col | row); }

__global__ void BLOCK(256) race_swizzle_or(const float* in, float* out) {
    __shared__ float tile[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    tile[at(t / 16, t % 16)] = in[g];  // want: error lds-race
    __syncthreads();
    out[g] = tile[at(t % 16, t / 16)];
}
