// expect: none
// arch: gfx942
// Every case that reads another thread's element has a barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_switch_case(const float* in, float* out, int mode) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    switch (mode) {
    case 0:
        __syncthreads();
        out[g] = line[255 - t];
        break;
    case 3:
        __syncthreads();
        out[g] = line[t ^ 128];
        break;
    default:
        out[g] = line[t];
    }
}
