// expect: none
// arch: gfx942
// open: lds-race, noalias-lds
// `source` is only read, and the output starts where it ends if the block has `width` threads.
#include "gpu.h"

__device__ void fold(const int* __restrict__ source, int* folded, int width) {
    const int pair = source[threadIdx.x] + source[threadIdx.x + width];
    __syncthreads();
    folded[threadIdx.x] = pair;
}

__global__ void fold_rows(int* data, int width) {
    extern __shared__ int pool[];
    pool[threadIdx.x] = data[threadIdx.x];
    pool[threadIdx.x + width] = data[threadIdx.x + width];
    __syncthreads();
    fold(pool, pool + 2 * width, width);
    __syncthreads();
    data[threadIdx.x] = pool[2 * width + threadIdx.x];
}
