// expect: noalias-lds
// arch: gfx942
// An LDS pointer is picked from an array at run time and passed as restrict across a barrier.
#include "gpu.h"

__device__ float mirror(float* __restrict__ p, float v) {  // want: error noalias-lds
    p[threadIdx.x] = v;
    __syncthreads();
    return p[255 - threadIdx.x];
}

__global__ void BLOCK(256) restrict_pointer_array(const float* in, float* out, int which) {
    __shared__ float a[256], b[256], c[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float* buffers[3] = {a, b, c};
    out[g] = mirror(buffers[which], in[g]);
}
