// expect: none
// arch: gfx942
// Unwritten elements are loaded, but the select throws them away.
#include "gpu.h"

__global__ void BLOCK(256) unused_garbage_select(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t < 200)
        line[t] = in[g];
    __syncthreads();
    const float v = line[255 - t];
    out[g] = 255 - t < 200 ? v : 0.0f;
}
