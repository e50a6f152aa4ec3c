// expect: lds-race
// arch: gfx942
// An LDS read in inline assembly follows another wave's store with no barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_asm_lds_read(const int* in, int* out) {
    __shared__ int line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    int v;
    asm volatile("ds_read_b32 %0, %1\n\ts_waitcnt lgkmcnt(0)" : "=v"(v) : "v"(AS_LDS(line + 255 - t)) : "memory");  // want: error lds-race
    out[g] = v;
}
