// expect: barrier-unfenced
// arch: gfx1250
// A workgroup fence does not drain an async load, and nothing else waits for it.
#include "gpu.h"

__global__ void BLOCK(128) unfenced_async_load(const int* in, int* out) {
    __shared__ int line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(in + g), AS_LDS(line + t), 0, 0);
    __syncthreads();  // want: error barrier-unfenced
    out[g] = line[127 - t];
}
