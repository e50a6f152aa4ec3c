// expect: none
// arch: gfx942
// The block index is widened before the shift.
#include "gpu.h"

__global__ void BLOCK(256) offset_shift(char* workspace) {
    workspace[((size_t)blockIdx.x << 24) + threadIdx.x] = 0;
}
