// expect: none
// arch: gfx942
// The result is copied out.
#include "gpu.h"

__global__ void BLOCK(256) stub_result_dropped(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __syncthreads();
    out[g] = line[255 - t];
}
