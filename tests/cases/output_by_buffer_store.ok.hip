// expect: none
// arch: gfx942
// The only store to the output goes through a buffer resource.
#include "gpu.h"

__global__ void BLOCK(256) output_by_buffer_store(int* out) {
    const unsigned t = threadIdx.x;
    const auto buffer = __builtin_amdgcn_make_buffer_rsrc(out, 0, 1024, 0x20000);
    __builtin_amdgcn_raw_buffer_store_b32(t, buffer, t * 4, 0, 0);
}

// open: global-race
