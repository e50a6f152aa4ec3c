// expect: zero-divisor
// arch: gfx942
// A shift by the full width makes the address poison.
#include "gpu.h"

template <int kBits>
__device__ unsigned page_of(unsigned i) { return i >> kBits; }

__global__ void BLOCK(256) zero_poison_shift(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[page_of<32>(t)];  // want: error zero-divisor
}
