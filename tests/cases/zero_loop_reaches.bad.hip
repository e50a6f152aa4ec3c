// expect: zero-divisor
// arch: gfx942
// The halving loop runs one step too far and takes a remainder by zero.
#include "gpu.h"

__global__ void BLOCK(256) zero_loop_reaches(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    int sum = 0;
    for (int step = 0, width = 8; step < 5; ++step, width /= 2)
        sum += in[g] % width;  // want: error zero-divisor
    out[g] = sum;
}
