// expect: none
// arch: gfx942
// The parameter that spans the callback's barrier is not restrict.
#include "gpu.h"

template <class Sync> __device__ float rotate(float* line, long i, float v, Sync sync) {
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
