// expect: barrier-divergent
// arch: gfx942
// A call that holds a barrier is on the right of a per-thread &&.
#include "gpu.h"

__device__ bool settled(int limit) { __syncthreads(); return limit > 3; }

__global__ void BLOCK(256) divergent_short_circuit(const int* in, int* out, int limit) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = in[g] > 0 && settled(limit);  // want: warning barrier-divergent
    __syncthreads();
}
