// expect: barrier-unfenced
// arch: sm_80
// flags: --block-size 256
// The wait leaves the later group in flight, and that is the one read.
#include "ptx.h"

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ float stages[2][1024];
    for (int stage = 0; stage < 2; ++stage) {
        asm volatile("{ .reg .u64 wide; .reg .u32 to; cvta.to.shared.u64 wide, %0; cvt.u32.u64 to, wide;\n"
                     "  cp.async.cg.shared.global.L2::128B [to], [%1], %2; }"
                     ::"l"(&stages[stage][4 * t]), "l"(in + 1024 * stage + 4 * t), "n"(16) : "memory");
        asm volatile("cp.async.commit_group;" ::: "memory");
    }
    asm volatile("cp.async.wait_group %0;" ::"n"(1) : "memory");
    __syncthreads();  // want: error barrier-unfenced
    out[t] = stages[1][1023 - t];
}
