// expect: none
// arch: gfx942
// The table lies before the tile in one array. A run-time limit clamps the tile's rows, and nobody writes the table.
#include "gpu.h"

extern __shared__ int pool[];

__device__ void scatter(const int* __restrict__ places, const int* in, int* out, int last_row) {
    const int t = threadIdx.x;
    int* tile = pool + 128;
    tile[t < last_row ? t : last_row] = in[t < last_row ? t : last_row];
    __syncthreads();
    out[places[t]] = tile[0];
}

__global__ void BLOCK(128) restrict_table_before_tile(const int* in, int* out, int last_row) {
    pool[threadIdx.x] = 127 - threadIdx.x;
    __syncthreads();
    scatter(pool, in, out, last_row);
}

// open: lds-race, lds-uninit
