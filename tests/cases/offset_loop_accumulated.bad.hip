// expect: offset-overflow
// arch: gfx942
// A persistent loop starts at the block index and multiplies its 32-bit tile number by 16 MiB.
#include "gpu.h"

__global__ void BLOCK(256) offset_loop_accumulated(char* workspace, unsigned tiles) {
    for (unsigned tile = blockIdx.x; tile < tiles; tile += 1024)
        workspace[tile * (1u << 24) + threadIdx.x] = 0;  // want: warning offset-overflow
}
