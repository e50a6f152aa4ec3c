// expect: none
// arch: gfx942
// The next tile waits in registers while the current one is multiplied, and the edges are filled with zeros.
#include "gpu.h"

__global__ void BLOCK(256) gemm_ragged_prefetch(const float* __restrict__ a, const float* __restrict__ b,
                                                float* __restrict__ c, int m, int n, int depth) {
    const unsigned t = threadIdx.x;
    __shared__ float left[2][16][17], right[2][16][16];
    const int x = t % 16, y = t / 16;
    const long row = (long)blockIdx.y * 16 + y, col = (long)blockIdx.x * 16 + x;
    const int tiles = (depth + 15) / 16;
    float sum = 0;
    left[0][y][x] = row < m && x < depth ? a[row * depth + x] : 0;
    right[0][y][x] = col < n && y < depth ? b[(long)y * n + col] : 0;
    __syncthreads();
    for (int k = 0; k < tiles; ++k) {
        float p = 0, q = 0;
        const long next = (k + 1) * 16L;
        if (k + 1 < tiles) {
            if (row < m && next + x < depth)
                p = a[row * depth + next + x];
            if (col < n && next + y < depth)
                q = b[(next + y) * n + col];
        }
        for (int i = 0; i < 16; ++i)
            sum += left[k & 1][y][i] * right[k & 1][i][x];
        if (k < tiles - 1) {
            left[~k & 1][y][x] = p;
            right[~k & 1][y][x] = q;
            __syncthreads();
        }
    }
    if (row < m && col < n)
        c[row * n + col] = sum;
}
