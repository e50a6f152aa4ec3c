// expect: noalias-lds
// arch: gfx942
// A restrict reference to an LDS scalar is read after an asm barrier behind which thread 0 wrote it.
#include "gpu.h"

__device__ int broadcast(int& __restrict__ slot, int v) {  // want: error noalias-lds
    if (threadIdx.x == 0)
        slot = v;
    asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory");
    return slot;
}

__global__ void BLOCK(256) restrict_reference_asm(const int* in, int* out) {
    __shared__ int slot;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = broadcast(slot, in[g]);
}
