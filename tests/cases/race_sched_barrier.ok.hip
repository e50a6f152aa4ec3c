// expect: none
// arch: gfx942
// The exchange has a real barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_sched_barrier(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __syncthreads();
    out[g] = line[255 - t];
}
