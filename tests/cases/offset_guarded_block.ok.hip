// expect: none
// arch: gfx942
// Blocks from 100 on leave first, so the 32-bit product cannot wrap.
#include "gpu.h"

__global__ void BLOCK(256) offset_guarded_block(char* workspace) {
    if (blockIdx.x >= 100)
        return;
    workspace[blockIdx.x * (1u << 24) + threadIdx.x] = 0;
}
