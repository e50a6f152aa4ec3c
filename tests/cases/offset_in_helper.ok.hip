// expect: none
// arch: gfx942
// The helper computes in 64 bits.
#include "gpu.h"

struct Layout {
    unsigned bytes;
    __device__ size_t of(unsigned tile) const { return (size_t)tile * bytes; }
};

__global__ void BLOCK(256) offset_in_helper(char* workspace) {
    const Layout layout{16u << 20};
    (workspace + layout.of(blockIdx.x))[threadIdx.x] = 1;
}
