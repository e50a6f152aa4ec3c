// expect: lds-bounds
// arch: gfx942
// The halo index runs off the last member of the storage struct.
#include "gpu.h"

struct Storage { int flags[4]; float line[256]; };

__global__ void BLOCK(256) bounds_member_overrun(const float* in, float* out) {
    __shared__ Storage storage;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    for (unsigned i = t; i <= 256; i += 256)
        storage.line[i] = in[g + i];  // want: error lds-bounds
    __syncthreads();
    out[g] = storage.line[t] + storage.line[t + 1];  // want: error lds-bounds
}
