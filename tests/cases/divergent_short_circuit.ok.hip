// expect: none
// arch: gfx942
// The call is made before the per-thread test.
#include "gpu.h"

__device__ bool settled(int limit) { __syncthreads(); return limit > 3; }

__global__ void BLOCK(256) divergent_short_circuit(const int* in, int* out, int limit) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = settled(limit) && in[g] > 0;
    __syncthreads();
}
