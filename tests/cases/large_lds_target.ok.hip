// expect: none
// arch: gfx950
// A 128 KB array fits this target's 160 KB.
#include "gpu.h"

__global__ void BLOCK(256) large_lds_target(const float* in, float* out) {
    __shared__ float a[128][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (unsigned r = 0; r < 128; ++r)
        a[r][t] = in[g + r];
    __syncthreads();
    out[g] = a[t / 2][255 - t];
}
