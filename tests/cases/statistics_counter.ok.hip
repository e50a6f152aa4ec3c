// expect: none
// arch: gfx942
// A relaxed counter after the output is only a statistic, and nobody waits on it.
#include "gpu.h"

__global__ void BLOCK(256) statistics_counter(const int* in, int* out, int* negatives) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const int v = in[g];
    out[g] = v < 0 ? 0 : v;
    if (v < 0)
        atomicAdd(negatives, 1);
}
