// expect: none
// arch: gfx942
// The array is filled by inline assembly, so the later reads are of written bytes.
#include "gpu.h"

__global__ void BLOCK(256) filled_by_asm(const int* in, int* out) {
    __shared__ int line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const unsigned address = (unsigned)(size_t)AS_LDS(line + t);
    asm volatile("ds_write_b32 %0, %1\n\ts_waitcnt lgkmcnt(0)" : : "v"(address), "v"(in[g]) : "memory");
    __syncthreads();
    out[g] = line[255 - t];
}
