// expect: bank-conflict
// arch: gfx942
// A column of a 32 x 32 tile falls on one bank.
#include "gpu.h"

__device__ inline unsigned at(unsigned row, unsigned col) { return row * 32 + col; }

__global__ void BLOCK(1024) bank_xor_swizzle(const float* in, float* out) {
    __shared__ float tile[1024];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 1024 + t;
    tile[at(t / 32, t % 32)] = in[g];
    __syncthreads();
    out[g] = tile[at(t % 32, t / 32)];  // want: note bank-conflict
}
