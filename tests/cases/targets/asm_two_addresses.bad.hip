// expect: lds-race
// arch: gfx942
// The second address is one wave's worth of elements on, where the next wave stores.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    __shared__ float cells[1024];
    asm volatile("ds_write2st64_b32 %0, %1, %2 offset1:1\n s_waitcnt lgkmcnt(0)"  // want: error lds-race
                 ::"v"((unsigned)(size_t)AS_LDS(cells + t)), "v"(in[t]), "v"(in[t + 256]) : "memory");
    __syncthreads();
    out[t] = cells[255 - t];
}
