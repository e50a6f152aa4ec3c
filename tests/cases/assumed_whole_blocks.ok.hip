// expect: none
// arch: gfx942
// The length is assumed to be whole blocks, so every thread makes the same number of trips.
#include "gpu.h"

__global__ void BLOCK(128) assumed_whole_blocks(const float* in, float* out, unsigned n) {
    const unsigned t = threadIdx.x;
    __shared__ float line[128];
    __builtin_assume(n % 128 == 0);
    for (unsigned i = t; i < n; i += 128) {
        line[t] = in[i];
        __syncthreads();
        out[i] = line[127 - t];
        __syncthreads();
    }
}
