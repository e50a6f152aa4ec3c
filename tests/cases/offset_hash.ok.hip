// expect: none
// arch: gfx942
// The product is a hash that is meant to wrap, and only its top bits index the table.
#include "gpu.h"

__global__ void BLOCK(256) offset_hash(const int* table, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = table[(blockIdx.x * 2654435761u >> 24) + t];
}
