// expect: none
// arch: gfx90a
// Unrolling the one-trip loops leaves the declarations of the alias scopes below the accesses that they cover.
#include "gpu.h"

template <int kWords>
__device__ __forceinline__ void copy_words(void* __restrict__ to, const void* __restrict__ from) {
#pragma unroll
    for (int word = 0; word < kWords; ++word) ((int*)to)[word] = ((const int*)from)[word];
}

__global__ void BLOCK(128) restrict_copy_declared_late(const int* in, int* out, int tiles) {
    __shared__ int row[128];
    int sum = 0;
    for (int tile = 0; tile < tiles; ++tile) {
#pragma unroll
        for (int first = 0; first < 128; first += 128) {
            const int column = first + threadIdx.x;
            if (first + 128 > 256 && column >= 256) break;
            copy_words<1>(&row[column], in + (size_t)tile * 128 + column);
        }
        __syncthreads();
        sum += row[127 - threadIdx.x];
        __syncthreads();
    }
    out[threadIdx.x] = sum;
}
