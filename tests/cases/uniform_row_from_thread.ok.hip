// expect: none
// arch: gfx942
// The row is computed from the thread index, but is the same in the whole workgroup.
#include "gpu.h"

__global__ void BLOCK(256) uniform_row_from_thread(const float* in, float* out, const int* lengths) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const size_t row = g / 256;
    float sum = 0;
    for (int k = 0; k < lengths[row]; ++k) {
        sum += in[g + k];
        __syncthreads();
    }
    out[g] = sum;
}
