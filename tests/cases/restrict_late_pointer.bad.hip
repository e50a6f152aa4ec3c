// expect: noalias-lds
// arch: gfx942
// The helper is given a local variable at first, and LDS only in late rounds of a loop.
#include "gpu.h"

__device__ float swap_leader(float* __restrict__ leader, float v) {  // want: error noalias-lds
    const float old = *leader;
    __syncthreads();
    if (threadIdx.x == 0)
        *leader = v;
    __syncthreads();
    return old + *leader;
}

__global__ void BLOCK(256) restrict_late_pointer(const float* in, float* out, int n) {
    __shared__ float leader;
    if (threadIdx.x == 0)
        leader = 0;
    __syncthreads();
    float sum = 0;
    float own = 0;
    float* slot = &own;
    for (int i = 0; i < n; ++i) {
        sum += in[i];
        sum += swap_leader(slot, sum);
        if (i > 20)
            slot = &leader;
    }
    out[(size_t)blockIdx.x * 256 + threadIdx.x] = sum;
}
