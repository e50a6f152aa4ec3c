// expect: none
// arch: gfx942
// Threads write neighbouring bytes of one word, which is no race.
#include "gpu.h"

__global__ void BLOCK(256) packed_byte_neighbours(const unsigned char* in, unsigned* out) {
    __shared__ __attribute__((aligned(4))) unsigned char bytes[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    bytes[t] = in[g];
    __syncthreads();
    unsigned word;
    __builtin_memcpy(&word, bytes + t % 64 * 4, 4);
    out[g] = word;
}
