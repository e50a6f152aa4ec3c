// expect: barrier-unfenced
// arch: gfx90a
// An asm barrier gets no wait from the compiler, and this one has none of its own.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_asm_barrier(const float* in, float* out) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    asm volatile("s_barrier" ::: "memory");  // want: error barrier-unfenced
    out[g] = line[255 - t];
}
