// expect: none
// arch: gfx942
// The tile number is widened first.
#include "gpu.h"

__global__ void BLOCK(256) offset_loop_accumulated(char* workspace, unsigned tiles) {
    for (unsigned tile = blockIdx.x; tile < tiles; tile += 1024)
        workspace[(size_t)tile * (1u << 24) + threadIdx.x] = 0;
}
