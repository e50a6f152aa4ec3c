// expect: none
// arch: gfx942
// The scan reads, waits, and only then updates.
#include "gpu.h"

__global__ void BLOCK(256) race_scan_in_place(const int* in, int* out) {
    __shared__ int line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    for (unsigned d = 1; d < 256; d *= 2) {
        __syncthreads();
        const int left = t >= d ? line[t - d] : 0;
        __syncthreads();
        line[t] += left;
    }
    out[g] = line[t];
}
