// expect: fence-scope
// arch: gfx942
// Thread 0 passes the turn to the next block while other waves have yet to store.
#include "gpu.h"

__global__ void BLOCK(128) scope_polled_turn(float* rows, int* turn) {
    const int t = threadIdx.x, b = blockIdx.x;
    if (t == 0)
        while (*turn < b) __threadfence();
    __threadfence();
    __syncthreads();
    rows[(b + 1) * 128 + t] += rows[b * 128 + t];
    __threadfence();
    if (t == 0) *turn = b + 1;  // want: error fence-scope
}
