// expect: barrier-unfenced
// arch: gfx942
// A direct load counts on vmcnt.
#include "gpu.h"

__global__ void BLOCK(256) k(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    __shared__ float row[256];
    const unsigned base = __builtin_amdgcn_readfirstlane((unsigned)(size_t)AS_LDS(row + t));
    asm volatile("s_mov_b32 m0, %0\n s_nop 0\n global_load_lds_dword %1, off" ::"s"(base), "v"(in + t) : "memory");
    asm volatile("s_waitcnt lgkmcnt(0)\n s_barrier" ::: "memory");  // want: error barrier-unfenced
    out[t] = row[255 - t];
}
