// expect: none
// arch: gfx942
// The input is a permutation of each block's indices, so exactly one thread holds zero and stores its number.
#include "gpu.h"

__global__ void BLOCK(256) single_owner_by_data(const int* in, int* out) {
    __shared__ int winner;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (in[g] == 0)
        winner = t;
    __syncthreads();
    out[g] = winner;
}

// open: lds-race, lds-uninit
