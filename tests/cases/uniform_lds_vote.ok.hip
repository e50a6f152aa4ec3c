// expect: none
// arch: gfx942
// The threads vote through an LDS flag, and all of them repeat while it is set.
#include "gpu.h"

__global__ void BLOCK(256) uniform_lds_vote(float* data) {
    __shared__ int changed;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    bool again;
    do {
        if (t == 0)
            changed = 0;
        __syncthreads();
        if (data[g] > 1) {
            data[g] /= 2;
            changed = 1;
        }
        __syncthreads();
        again = changed;
        __syncthreads();
    } while (again);
}
