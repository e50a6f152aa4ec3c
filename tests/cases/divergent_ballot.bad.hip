// expect: barrier-divergent
// arch: gfx942
// A ballot is uniform in a wave, not in the workgroup, and it guards a barrier.
#include "gpu.h"

__global__ void BLOCK(256) divergent_ballot(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float v = in[g];
    if (__builtin_amdgcn_ballot_w64(v < 0)) {
        v = -v;
        __syncthreads();  // want: warning barrier-divergent
    }
    __syncthreads();
    out[g] = v;
}
