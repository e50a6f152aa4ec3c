// expect: lds-race
// arch: gfx942
// Threads of two waves set different bits of one word with a plain read and write.
#include "gpu.h"

__global__ void BLOCK(128) race_bit_fields(const int* in, int* out) {
    __shared__ int masks[64];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    if (t < 64)
        masks[t] = 0;
    __syncthreads();
    masks[t % 64] |= (in[g] & 1) << t / 64;  // want: error lds-race
    __syncthreads();
    out[g] = masks[t / 2];
}
