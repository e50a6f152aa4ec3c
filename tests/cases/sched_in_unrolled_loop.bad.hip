// expect: sched-degenerate
// arch: gfx942
// The share of matrix instructions for the last stage rounds down to zero.
#include "gpu.h"

template <int kStage>
__device__ void schedule() {
    __builtin_amdgcn_sched_group_barrier(0x008, 4 >> kStage, 0);  // want: error sched-degenerate
    if constexpr (kStage < 3)
        schedule<kStage + 1>();
}

__global__ void BLOCK(256) sched_in_unrolled_loop(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[g] * in[g];
    schedule<0>();
}
