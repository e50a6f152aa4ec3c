// expect: bank-conflict
// arch: gfx942
// Rows of 32 doubles put a whole column on the same two banks.
#include "gpu.h"

__global__ void BLOCK(64) bank_column_double(const double* in, double* out) {
    __shared__ double tile[64][32];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 64 + t;
    for (unsigned c = 0; c < 32; ++c)
        tile[t][c] = in[g * 32 + c];
    __syncthreads();
    out[g] = tile[63 - t][5];  // want: note bank-conflict
}
