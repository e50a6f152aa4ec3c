// expect: noalias-lds
// arch: gfx942
// The helper first runs in the eighth round of a loop whose length only the arguments know.
#include "gpu.h"

__device__ float swap_leader(float* __restrict__ leader, float v) {  // want: error noalias-lds
    const float old = *leader;
    __syncthreads();
    if (threadIdx.x == 0)
        *leader = v;
    __syncthreads();
    return old + *leader;
}

__global__ void BLOCK(256) restrict_late_iteration(const float* in, float* out, int n) {
    __shared__ float leader;
    if (threadIdx.x == 0)
        leader = 0;
    __syncthreads();
    float sum = 0;
    unsigned state = 1;
    for (int i = 0; i < n; ++i) {
        sum += in[i];
        state = 3 * state + 1;
        if (state > 5000)
            sum += swap_leader(&leader, sum);
    }
    out[(size_t)blockIdx.x * 256 + threadIdx.x] = sum;
}
