// expect: none
// arch: gfx942
// The bound is rounded up to whole blocks, so every thread makes the same number of trips.
#include "gpu.h"

__global__ void BLOCK(128) uniform_padded_stride(const float* in, float* out, unsigned n) {
    const unsigned t = threadIdx.x;
    __shared__ float line[128];
    const unsigned padded = (n + 127) / 128 * 128;
    for (unsigned i = t; i < padded; i += 128) {
        line[t] = i < n ? in[i] : 0;
        __syncthreads();
        out[i] = line[127 - t];
        __syncthreads();
    }
}
