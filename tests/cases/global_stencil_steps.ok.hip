// expect: none
// arch: gfx942
// The stencil's array is an ordinary pointer.
#include "gpu.h"

__global__ void BLOCK(256) global_stencil_steps(float* field, int steps) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (int k = 0; k < steps; ++k) {
        const float right = t < 255 ? field[g + 1] : 0;
        __syncthreads();
        field[g] += right;
        __syncthreads();
    }
}
