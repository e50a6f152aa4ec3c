// expect: none
// arch: gfx942
// The product is formed in 64 bits.
#include "gpu.h"

__global__ void BLOCK(256) offset_integer_address(size_t workspace) {
    const size_t tile = blockIdx.y * 8 + blockIdx.x % 8;
    ((int*)(workspace + tile * 0x800000u))[threadIdx.x] = 0;
}
