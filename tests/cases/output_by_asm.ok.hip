// expect: none
// arch: gfx942
// The only store to the output is inline assembly.
#include "gpu.h"

__global__ void BLOCK(256) output_by_asm(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    asm volatile("global_store_dword %0, %1, off" : : "v"(out + g), "v"(in[g]) : "memory");
}

// open: global-race
