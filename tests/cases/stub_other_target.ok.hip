// expect: none
// arch: gfx1100
// The body is compiled for this target too.
#include "gpu.h"

__global__ void BLOCK(256) stub_other_target(const float* in, float* out) {
#if defined(__GFX9__) || defined(__GFX11__)
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[g];
#endif
}
