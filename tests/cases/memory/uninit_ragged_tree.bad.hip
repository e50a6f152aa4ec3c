// expect: lds-uninit
// arch: gfx942
// In the last block the threads past the end store nothing, and the tree adds their slots.
#include "gpu.h"

__global__ void BLOCK(128) uninit_ragged_tree(const float* in, float* sums, int n) {
    __shared__ float part[128];
    const int t = threadIdx.x, g = blockIdx.x * 128 + t;
    if (g < n) part[t] = in[g];
    for (int half = 64; half > 0; half /= 2) {
        __syncthreads();
        if (t < half) part[t] += part[t + half];  // want: error lds-uninit
    }
    if (t == 0) sums[blockIdx.x] = part[0];
}
