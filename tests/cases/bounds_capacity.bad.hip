// expect: lds-bounds
// arch: gfx942
// Two arrays of 40 KB each exceed the 64 KB of this target.
#include "gpu.h"

constexpr unsigned kRows = 40;

__global__ void BLOCK(256) bounds_capacity(const float* in, float* out) {  // want: error lds-bounds
    __shared__ float a[kRows][256], b[kRows][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (unsigned r = 0; r < kRows; ++r) {
        a[r][t] = in[g + r];
        b[r][t] = in[g + 2 * r];
    }
    __syncthreads();
    out[g] = a[t % kRows][255 - t] + b[t % kRows][255 - t];
}
