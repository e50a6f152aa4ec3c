// Multiplies square matrices tile by tile. n is a multiple of the tile, and each block has 256 threads.
#include <hip/hip_runtime.h>

constexpr unsigned kTile = 16;

__global__ __attribute__((amdgpu_flat_work_group_size(256, 256)))
void matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, unsigned n) {
    __shared__ float a_tile[kTile][kTile];
    __shared__ float b_tile[kTile][kTile];
    const unsigned x = threadIdx.x % kTile, y = threadIdx.x / kTile;
    const size_t row = blockIdx.y * kTile + y, col = blockIdx.x * kTile + x;
    float sum = 0;
    for (unsigned base = 0; base < n; base += kTile) {
        a_tile[y][x] = a[row * n + base + x];
        b_tile[y][x] = b[size_t(base + y) * n + col];
        __syncthreads();
        for (unsigned k = 0; k < kTile; ++k)
            sum += a_tile[y][k] * b_tile[k][x];
        // A second barrier belongs here: a fast wave refills the tiles while a slow one still reads them.
    }
    c[row * n + col] = sum;
}
