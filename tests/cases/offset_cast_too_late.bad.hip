// expect: offset-overflow
// arch: gfx942
// The cast to 64 bits is applied to the finished 32-bit product.
#include "gpu.h"

__global__ void BLOCK(256) offset_cast_too_late(float* workspace) {
    const size_t base = (size_t)(blockIdx.y * 4096 * 4096);  // want: warning offset-overflow
    workspace[base + threadIdx.x] = 0;
}
