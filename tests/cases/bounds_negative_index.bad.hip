// expect: lds-bounds
// arch: gfx942
// Thread 0 reads the element before the array.
#include "gpu.h"

__global__ void BLOCK(256) bounds_negative_index(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __syncthreads();
    const int left = (int)t - 1;
    out[g] = line[t] - line[left];  // want: error lds-bounds
}
