// expect: none
// arch: gfx942
// Each thread updates only its own entries of its block's sparse row.
#include "gpu.h"

__global__ void BLOCK(128) restrict_csr_own_entries(const int* __restrict__ start, float* __restrict__ values) {
    const unsigned t = threadIdx.x;
    __shared__ float part[128];
    float sum = 0;
    for (int j = start[blockIdx.x] + t; j < start[blockIdx.x + 1]; j += 128)
        sum += values[j] = values[j] + 1;
    part[t] = sum;
    __syncthreads();
    for (int j = start[blockIdx.x] + t; j < start[blockIdx.x + 1]; j += 128)
        values[j] /= part[0];
}

// open: noalias-sync
