// expect: barrier-unfenced
// arch: gfx1250
// The tile is overwritten while another wave's async store may still read it.
#include "gpu.h"

__global__ void BLOCK(128) unfenced_async_store(const int* in, int* out, int* more) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int line[128];
    line[t] = in[g];
    __syncthreads();
    __builtin_amdgcn_global_store_async_from_lds_b32(AS_GLOBAL(out + g), AS_LDS(line + 127 - t), 0, 0);
    __syncthreads();  // want: error barrier-unfenced
    line[t] = t;
    __syncthreads();
    more[g] = line[t ^ 64];
}
