// expect: none
// arch: gfx942
// The up and down sweeps touch disjoint pairs in each step.
#include "gpu.h"

__global__ void BLOCK(128) blelloch_scan(const int* in, int* out) {
    __shared__ int tree[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    tree[2 * t] = in[2 * g];
    tree[2 * t + 1] = in[2 * g + 1];
    unsigned step = 1;
    for (unsigned d = 128; d > 0; d >>= 1, step *= 2) {
        __syncthreads();
        if (t < d)
            tree[step * (2 * t + 2) - 1] += tree[step * (2 * t + 1) - 1];
    }
    if (t == 0)
        tree[255] = 0;
    for (unsigned d = 1; d < 256; d *= 2) {
        step >>= 1;
        __syncthreads();
        if (t < d) {
            const unsigned a = step * (2 * t + 1) - 1, b = a + step;
            const int left = tree[a];
            tree[a] = tree[b];
            tree[b] += left;
        }
    }
    __syncthreads();
    out[g] = tree[t] + tree[t + 128];
}
