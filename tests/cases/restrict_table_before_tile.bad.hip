// expect: noalias-lds
// arch: gfx942
// The tile starts inside the table, so its stores change entries that other threads read through `places`.
#include "gpu.h"

extern __shared__ int pool[];

__device__ void scatter(const int* __restrict__ places, const int* in, int* out, int last_row) {  // want: error noalias-lds
    const int t = threadIdx.x;
    int* tile = pool + 64;
    tile[t < last_row ? t : last_row] = in[t < last_row ? t : last_row];
    __syncthreads();
    out[places[t]] = tile[0];
}

__global__ void BLOCK(128) restrict_table_before_tile(const int* in, int* out, int last_row) {
    pool[threadIdx.x] = 127 - threadIdx.x;
    __syncthreads();
    scatter(pool, in, out, last_row);
}
