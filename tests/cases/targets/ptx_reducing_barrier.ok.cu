// expect: none
// arch: sm_80
// flags: --block-size 256
// `bar.red` is a barrier, and all threads get the same result from it.
#include "ptx.h"

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ float ring[256];
    ring[t] = in[t];
    unsigned any;
    asm volatile("{ .reg .pred mine, all; setp.ne.u32 mine, %1, 0; bar.red.or.pred all, 0, mine; selp.u32 %0, 1, 0, all; }"
                 : "=r"(any) : "r"((unsigned)(in[t] > 0)) : "memory");
    const float other = ring[255 - t];
    if (any) __syncthreads();
    out[t] = other;
}
