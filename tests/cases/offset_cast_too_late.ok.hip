// expect: none
// arch: gfx942
// The cast is applied to a factor.
#include "gpu.h"

__global__ void BLOCK(256) offset_cast_too_late(float* workspace) {
    const size_t base = (size_t)blockIdx.y * 4096 * 4096;
    workspace[base + threadIdx.x] = 0;
}
