// expect: none
// arch: gfx942
// The parameter is an ordinary pointer.
#include "gpu.h"

__device__ float mirror(float* p, float v) {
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
