// expect: none
// arch: gfx942
// The thread whose number equals a broadcast index is the only one that stores.
#include "gpu.h"

__global__ void BLOCK(256) argmax_tie_free(const float* in, float* out, const unsigned* pivots) {
    __shared__ float pivot;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == pivots[blockIdx.x] % 256)
        pivot = in[g];
    __syncthreads();
    out[g] = in[g] / pivot;
}

// open: lds-uninit
