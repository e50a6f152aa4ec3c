// expect: none
// arch: gfx942
// The block index is reduced modulo 16 first, so the 32-bit product cannot wrap.
#include "gpu.h"

__global__ void BLOCK(256) offset_bounded_block(const char* table, char* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = table[blockIdx.x % 16 * (1u << 24) + t];
}
