// expect: barrier-unfenced
// arch: gfx942
// A table is filled and then gathered from across a bare barrier.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_gather(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __shared__ int table[256];
    table[t] = in[t];
    __builtin_amdgcn_s_barrier();  // want: warning barrier-unfenced
    out[g] = table[in[g] & 255];
}
