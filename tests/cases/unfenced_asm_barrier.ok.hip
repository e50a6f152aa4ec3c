// expect: none
// arch: gfx90a
// The asm string drains the LDS counter before its barrier.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_asm_barrier(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory");
    out[g] = line[255 - t];
}
