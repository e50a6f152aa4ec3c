// expect: lds-uninit
// arch: gfx942
// The accumulator is added to atomically but never cleared.
#include "gpu.h"

__global__ void BLOCK(256) uninit_atomic_sum(const int* in, int* out) {
    __shared__ int sums[4];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __syncthreads();
    atomicAdd(&sums[t % 4], in[g]);  // want: error lds-uninit
    __syncthreads();
    out[g] = sums[t / 64];  // want: error lds-uninit
}
