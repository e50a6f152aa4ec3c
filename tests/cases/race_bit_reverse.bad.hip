// expect: lds-race
// arch: gfx942
// The bit reversal keeps seven bits of an eight-bit index, so two threads store to each element.
#include "gpu.h"

__global__ void BLOCK(256) race_bit_reverse(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[__builtin_bitreverse32(t) >> 25] = in[g];  // want: error lds-race
    __syncthreads();
    out[g] = line[t / 2];
}
