// expect: lds-race
// arch: gfx942
// The hook that is passed between the store and the load does not synchronize.
#include "gpu.h"

__device__ void idle() {}

__device__ float mirror(float* line, float v, void (*between)()) {
    line[threadIdx.x] = v;
    between();
    return line[255 - threadIdx.x];  // want: error lds-race
}

__global__ void BLOCK(256) race_function_pointer(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = mirror(line, in[g], idle);
}
