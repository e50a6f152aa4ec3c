// expect: offset-overflow
// arch: gfx942
// A helper returns a 32-bit offset of 16 MiB per tile, and the caller adds it to a pointer.
#include "gpu.h"

struct Layout {
    unsigned bytes;
    __device__ unsigned of(unsigned tile) const { return tile * bytes; }  // want: warning offset-overflow
};

__global__ void BLOCK(256) offset_in_helper(char* workspace) {
    const Layout layout{16u << 20};
    (workspace + layout.of(blockIdx.x))[threadIdx.x] = 1;
}
