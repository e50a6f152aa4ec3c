// expect: kernel-stub
// arch: gfx1100
// The body is compiled only for gfx9, so this target gets an empty kernel.
#include "gpu.h"

__global__ void BLOCK(256) stub_other_target(const float* in, float* out) {  // want: warning kernel-stub
#if defined(__GFX9__)
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[g];
#endif
}
