// expect: barrier-divergent
// arch: gfx942
// Each thread iterates until its own value converges, with a barrier in the loop.
#include "gpu.h"

__global__ void BLOCK(256) divergent_data_loop(const float* in, float* out) {
    __shared__ float lead;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float v = in[g];
    while (true) {
        if (t == 0)
            lead = v;
        __syncthreads();  // want: warning barrier-divergent
        const float seen = lead;
        __syncthreads();
        if (v < 1.0f)
            break;
        v = (v + seen) / 4;
    }
    out[g] = v;
}
