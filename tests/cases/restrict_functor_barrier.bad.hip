// expect: noalias-lds
// arch: gfx942
// The barrier is inside a callback that runs while the restrict parameter is live.
#include "gpu.h"

template <class Sync> __device__ float rotate(float* __restrict__ line, long i, float v, Sync sync) {  // want: error noalias-lds
    line[i] = v;
    sync();
    return line[(i + 65) % 128];
}

__global__ void BLOCK(128) restrict_functor_barrier(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ float line[128];
    out[g] = rotate(line, t, in[g], [] { __syncthreads(); });
}
