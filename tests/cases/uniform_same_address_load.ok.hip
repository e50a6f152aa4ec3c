// expect: none
// arch: gfx942
// Every thread loads the same count through an index in which the thread number cancels.
#include "gpu.h"

__global__ void BLOCK(256) uniform_same_address_load(const float* in, float* out, const int* lengths) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float sum = 0;
    for (int k = 0; k < lengths[g - t]; ++k) {
        sum += in[g + k];
        __syncthreads();
    }
    out[g] = sum;
}
