// expect: none
// arch: gfx942
// Three rotating flags let one barrier per round publish a uniform vote.
#include "gpu.h"

__global__ void BLOCK(128) vote_alternating_flags(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int flag[3];
    if (t < 3)
        flag[t] = 0;
    __syncthreads();
    float v = in[g];
    for (int r = 0;; r = (r + 1) % 3) {
        if (v > 1) {
            v *= 0.5f;
            flag[r] = 1;
        }
        if (t == 0)
            flag[(r + 1) % 3] = 0;
        __syncthreads();
        if (!flag[r])
            break;
    }
    out[g] = v;
}
