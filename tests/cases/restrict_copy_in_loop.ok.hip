// expect: none
// arch: gfx90a
// Once inlined, the copy carries the scopes of both parameters, although only `to` points into LDS.
#include "gpu.h"

__device__ __forceinline__ void copy_row(void* __restrict__ to, const void* __restrict__ from) {
    __builtin_memcpy(to, from, 48);
}

__global__ void BLOCK(128) restrict_copy_in_loop(const float* in, float* out, int tiles) {
    __shared__ float rows[128][12];
    float sum = 0;
    for (int tile = 0; tile < tiles; ++tile) {
        copy_row(rows[threadIdx.x], in + ((size_t)tile * 128 + threadIdx.x) * 12);
        __syncthreads();
        sum += rows[127 - threadIdx.x][5];
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}
