// expect: none
// arch: gfx942
// The block index is clamped to 63 first, so the 32-bit product cannot wrap.
#include "gpu.h"

__global__ void BLOCK(256) offset_clamped_block(const char* table, char* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const unsigned page = blockIdx.x < 63 ? blockIdx.x : 63;
    out[g] = table[page * (1u << 24) + t];
}
