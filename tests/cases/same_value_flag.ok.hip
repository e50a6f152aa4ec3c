// expect: none
// arch: gfx942
// Any number of threads store the same constant to a flag, and all store the same argument to a scale.
#include "gpu.h"

__global__ void BLOCK(256) same_value_flag(const float* in, float* out, float k) {
    __shared__ int any;
    __shared__ float scale;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    any = 0;
    scale = k * 2;
    __syncthreads();
    if (in[g] < 0)
        any = 1;
    __syncthreads();
    out[g] = any * scale;
}
