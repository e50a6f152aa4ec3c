// expect: lds-race
// arch: sm_90
// flags: --block-size 256
// Each warp elects a lane, not the block.
#include "ptx.h"

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ float chosen[8];
    unsigned is_elected = 0;
    asm volatile("{ .reg .b32 %%rx; .reg .pred %%px; elect.sync %%rx|%%px, 0xFFFFFFFF; @%%px mov.s32 %0, 1; }" : "+r"(is_elected));
    const unsigned warp = __nvvm_shfl_sync_idx_i32(~0u, t / 32, 0, 31);
    if (is_elected) chosen[0] = in[t];  // want: error lds-race
    __syncthreads();
    out[t] = chosen[0];
}
