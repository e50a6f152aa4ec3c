// expect: none
// arch: gfx942
// The old value of a minimum steers a branch, but it is data and no flag.
#include "gpu.h"

__global__ void BLOCK(128) relax(const int* edges, int* distance, int* parent, int* level, int rounds) {
    for (int round = 0; round < rounds; ++round) {
        const int from = edges[round * 256 + threadIdx.x], to = edges[round * 256 + 128 + threadIdx.x];
        parent[to] = parent[from];
        if (__scoped_atomic_fetch_min(&distance[to], round, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) > round) {
            level[to] = round;
        }
        __syncthreads();
    }
}

// open: global-race
