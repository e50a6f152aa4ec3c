// expect: none
// arch: gfx942
// They store zero.
#include "gpu.h"

__global__ void BLOCK(128) uninit_ragged_tree(const float* in, float* sums, int n) {
    __shared__ float part[128];
    const int t = threadIdx.x, g = blockIdx.x * 128 + t;
    part[t] = g < n ? in[g] : 0;
    for (int half = 64; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) part[t] += part[t + half];
    }
    if (t == 0) sums[blockIdx.x] = part[0];
}
