// expect: none
// arch: gfx942
// Lane numbers from mbcnt and a wave number from readfirstlane give each wave its own row.
#include "gpu.h"

__global__ void BLOCK(256) wave_tail_by_lane_id(const float* in, float* out) {
    __shared__ float rows[4][64];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const unsigned lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    const unsigned wave = __builtin_amdgcn_readfirstlane(t / 64);
    float v = in[g];
    for (unsigned d = 32; d; d /= 2) {
        rows[wave][lane] = v;
        __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
        __builtin_amdgcn_wave_barrier();
        v += rows[wave][lane ^ d];
        __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
        __builtin_amdgcn_wave_barrier();
    }
    out[g] = v;
}
