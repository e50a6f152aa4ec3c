// expect: none
// arch: gfx942
// open: global-race
// It waits for them at a barrier first.
#include "gpu.h"

__global__ void BLOCK(128) scope_polled_turn(float* rows, int* turn) {
    const int t = threadIdx.x, b = blockIdx.x;
    if (t == 0)
        while (*turn < b) __threadfence();
    __threadfence();
    __syncthreads();
    rows[(b + 1) * 128 + t] += rows[b * 128 + t];
    __threadfence();
    __syncthreads();
    if (t == 0) *turn = b + 1;
}
