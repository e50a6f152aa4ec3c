// expect: lds-race
// arch: sm_80
// flags: --block-size 256
// The test is inverted, so all the other lanes store to the warp's slot.
#include "ptx.h"

__device__ unsigned shared_address(void* p) { return (unsigned long)(__attribute__((address_space(3))) char*)p; }

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ float best[8];
    asm volatile("{ .reg .pred leader;\n"  // want: error lds-race
                 "  setp.ne.u32 leader, %2, 0; // one lane of each warp\n"
                 "  @leader st.shared.f32 [%0 + 0], %1; }"
                 ::"r"(shared_address(best + t / 32)), "f"(in[t]), "r"(t % 32) : "memory");
    __syncthreads();
    out[t] = best[t % 8];
}
