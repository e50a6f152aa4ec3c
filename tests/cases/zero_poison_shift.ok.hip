// expect: none
// arch: gfx942
// The shift stays below the width.
#include "gpu.h"

template <int kBits>
__device__ unsigned page_of(unsigned i) { return i >> kBits; }

__global__ void BLOCK(256) zero_poison_shift(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[page_of<4>(t)];
}
