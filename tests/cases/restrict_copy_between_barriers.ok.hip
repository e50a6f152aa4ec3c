// expect: none
// arch: gfx942
// The restrict copy holds no barrier itself, although inlining and unrolling leave its accesses on both sides of some.
#include "gpu.h"

__device__ __forceinline__ void copy(float* __restrict__ to, const float* __restrict__ from) { *to = *from; }

__global__ void BLOCK(128) restrict_copy_between_barriers(const float* in, float* out, int rounds) {
    __shared__ float line[128];
    const unsigned t = threadIdx.x;
    float sum = 0;
    for (int round = 0; round < rounds; ++round) {
        float value;
        copy(line + t, in + round * 128 + t);
        __syncthreads();
        copy(&value, line + 127 - t);
        sum += value;
        __syncthreads();
    }
    out[t] = sum;
}
