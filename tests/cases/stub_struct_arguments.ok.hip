// expect: none
// arch: gfx942
// The support check passes.
#include "gpu.h"

struct Arguments { const float* in; float* out; };
constexpr bool supported(int tile) { return tile % 64 == 0; }

__global__ void BLOCK(256) stub_struct_arguments(Arguments args) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if constexpr (supported(128))
        args.out[g] = args.in[g];
}
