// expect: kernel-stub
// arch: gfx942
// The output pointer is in an argument struct, and a failed support check skips the whole body.
#include "gpu.h"

struct Arguments { const float* in; float* out; };
constexpr bool supported(int tile) { return tile % 64 == 0; }

__global__ void BLOCK(256) stub_struct_arguments(Arguments args) {  // want: warning kernel-stub
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if constexpr (supported(96))
        args.out[g] = args.in[g];
}
