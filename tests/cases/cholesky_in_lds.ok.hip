// expect: none
// arch: gfx942
// The pivot, the column and the trailing update are separated by barriers.
#include "gpu.h"

__global__ void BLOCK(256) cholesky_in_lds(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __shared__ float a[16][17];
    const int r = t / 16, c = t % 16;
    a[r][c] = in[g];
    for (int k = 0; k < n && k < 16; ++k) {
        __syncthreads();
        if (r == k && c == k)
            a[k][k] = __builtin_sqrtf(a[k][k]);
        __syncthreads();
        if (c == k && r > k)
            a[r][k] /= a[k][k];
        __syncthreads();
        if (c > k && r >= c)
            a[r][c] -= a[r][k] * a[c][k];
    }
    out[g] = a[r][c];
}

// open: lds-bounds, lds-uninit
