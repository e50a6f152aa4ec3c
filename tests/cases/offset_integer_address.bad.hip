// expect: offset-overflow
// arch: gfx942
// A 32-bit product of a linear tile number is added to an address held as an integer.
#include "gpu.h"

__global__ void BLOCK(256) offset_integer_address(size_t workspace) {
    const unsigned tile = blockIdx.y * 8 + blockIdx.x % 8;
    ((int*)(workspace + tile * 0x800000u))[threadIdx.x] = 0;  // want: warning offset-overflow
}
