// expect: none
// arch: gfx942
// Both functions that the run-time pointer can name hold the barrier.
#include "gpu.h"

__device__ NOINLINE float twice(float v) { __syncthreads(); return 2 * v; }
__device__ NOINLINE float square(float v) { __syncthreads(); return v * v; }

__global__ void BLOCK(256) barrier_in_either_callee(const float* in, float* out, int mode) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    const float v = (mode ? twice : square)(in[g]);
    out[g] = v + line[255 - t];
}
