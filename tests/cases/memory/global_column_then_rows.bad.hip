// expect: global-race
// arch: gfx942
// Each thread stores one element of a column, and then all of them read its top.
#include "gpu.h"

__global__ void BLOCK(128) global_column_then_rows(float* matrix, const float* update, int rows, int pitch, int column) {
    const int t = threadIdx.x;
    if (t < rows) matrix[t * pitch + column] -= update[t];
    if (t < rows) matrix[t * pitch + column + 1] *= matrix[column];  // want: error global-race
}
