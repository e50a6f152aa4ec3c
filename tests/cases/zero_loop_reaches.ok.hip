// expect: none
// arch: gfx942
// The halving loop stops at one.
#include "gpu.h"

__global__ void BLOCK(256) zero_loop_reaches(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    int sum = 0;
    for (int step = 0, width = 8; step < 4; ++step, width /= 2)
        sum += in[g] % width;
    out[g] = sum;
}
