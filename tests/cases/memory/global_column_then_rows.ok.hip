// expect: none
// arch: gfx942
// A barrier lies between the stores and the reads.
#include "gpu.h"

__global__ void BLOCK(128) global_column_then_rows(float* matrix, const float* update, int rows, int pitch, int column) {
    const int t = threadIdx.x;
    if (t < rows) matrix[t * pitch + column] -= update[t];
    __syncthreads();
    if (t < rows) matrix[t * pitch + column + 1] *= matrix[column];
}

// open: global-race
