// expect: none
// arch: gfx942
// The callee is given zero, but tests for it before it divides.
#include "gpu.h"

__device__ NOINLINE int wrap(int i, int period) { return period ? i % period : i; }

__global__ void BLOCK(256) zero_guarded_in_callee(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[wrap(t, 0)] + in[wrap(t, 7)];
}
