// expect: none
// arch: gfx942
// The bit reversal keeps all eight bits.
#include "gpu.h"

__global__ void BLOCK(256) race_bit_reverse(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[__builtin_bitreverse32(t) >> 24] = in[g];
    __syncthreads();
    out[g] = line[t / 2];
}
