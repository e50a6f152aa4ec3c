// expect: none
// arch: sm_80
// open: global-race
// flags: --block-size 256
// Release and acquire in assembly, across the device.
#include "ptx.h"

__global__ void k(float* part, unsigned* flag, float* out) {
    const unsigned t = TID;
    if (t) return;
    if (BID == 0) {
        part[0] = 1;
        asm volatile("st.release.gpu.global.u32 [%0], %1;" ::"l"(flag), "r"(1) : "memory");
    } else {
        unsigned seen;
        do asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
        while (!seen);
        out[BID] = part[0];
    }
}
