// expect: none
// arch: gfx942
// The counter hands out jobs. It announces no data, although each block reads and writes `state`.
#include "gpu.h"

__global__ void BLOCK(128) work_through(const int* __restrict__ slots, int* __restrict__ state, int* next, int jobs) {
    __shared__ int job;
    if (threadIdx.x == 0) job = atomicAdd(next, 1);
    __syncthreads();
    while (job < jobs) {
        const int slot = slots[job * 128 + threadIdx.x];
        state[slot + 1] = state[slot] * 3;
        __syncthreads();
        if (threadIdx.x == 0) job = atomicAdd(next, 1);
        __syncthreads();
    }
}

// open: noalias-sync
