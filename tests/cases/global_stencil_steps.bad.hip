// expect: noalias-sync
// arch: gfx942
// A block iterates a stencil in global memory across barriers through a restrict argument.
#include "gpu.h"

__global__ void BLOCK(256) global_stencil_steps(float* __restrict__ field, int steps) {  // want: error noalias-sync
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (int k = 0; k < steps; ++k) {
        const float right = t < 255 ? field[g + 1] : 0;
        __syncthreads();
        field[g] += right;
        __syncthreads();
    }
}
