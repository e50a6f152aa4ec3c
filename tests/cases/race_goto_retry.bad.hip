// expect: lds-race
// arch: gfx942
// A loop made of a goto stores again while other waves still read.
#include "gpu.h"

__global__ void BLOCK(256) race_goto_retry(const float* in, float* out, int rounds) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float v = in[g];
again:
    line[t] = v;  // want: error lds-race
    __syncthreads();
    v += line[(t + 100) % 256];
    if (--rounds > 0)
        goto again;
    out[g] = v;
}
