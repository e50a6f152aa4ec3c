// expect: none
// arch: gfx942
// open: global-race
// The last block to draw a ticket sums the partials, behind device fences on both sides.
#include "gpu.h"

__global__ void BLOCK(256) last_block_reduces(const int* in, int* partial, int* out, int* tickets, int blocks) {
    __shared__ bool last;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0) {
        partial[blockIdx.x] = in[g];
        __threadfence();
        last = atomicAdd(tickets, 1) == blocks - 1;
        __threadfence();
    }
    __syncthreads();
    if (last)
        for (int i = t; i < blocks; i += 256)
            atomicAdd(out, partial[i]);
}
