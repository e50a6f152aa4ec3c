// expect: none
// arch: gfx942
// The kernel reads only the lower triangle and writes only the upper one.
#include "gpu.h"

__global__ void BLOCK(256) restrict_upper_from_lower(float* __restrict__ a, long pitch) {
    const unsigned t = threadIdx.x;
    __shared__ float tile[16][17];
    a += blockIdx.x * 16 * pitch;
    const unsigned r = t / 16, c = t % 16;
    if (r > c)
        tile[r][c] = a[r * pitch + c];
    __syncthreads();
    if (r < c)
        a[r * pitch + c] = tile[c][r];
}

// open: noalias-sync
