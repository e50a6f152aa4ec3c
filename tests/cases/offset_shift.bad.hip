// expect: offset-overflow
// arch: gfx942
// The block index is shifted left by 24 in 32 bits, which wraps at block 256.
#include "gpu.h"

__global__ void BLOCK(256) offset_shift(char* workspace) {
    workspace[(blockIdx.x << 24) + threadIdx.x] = 0;  // want: warning offset-overflow
}
