// expect: lds-race
// arch: gfx942
// accept: warning
// The trap lets zero rounds through.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out, int rounds) {
    const unsigned t = threadIdx.x;
    __shared__ float ring[256];
    if (rounds < 0) asm volatile("s_trap 2");
    ring[t] = in[t];
    for (int r = 0; r < rounds; ++r) __syncthreads();
    out[t] = ring[255 - t];  // want: warning lds-race
}
