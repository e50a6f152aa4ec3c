// expect: noalias-lds
// arch: gfx942
// The LDS pointer travels in an array of views that a loop walks, and is exchanged through a restrict parameter.
#include "gpu.h"

struct View { float* data; };

__device__ float mirror(float* __restrict__ p, float v) {  // want: error noalias-lds
    p[threadIdx.x] = v;
    __syncthreads();
    return p[255 - threadIdx.x];
}

__global__ void BLOCK(256) restrict_struct_array(const float* in, float* out) {
    __shared__ float a[256], b[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const View views[2] = {{a}, {b}};
    float v = in[g];
    for (const View& view : views)
        v = mirror(view.data, v);
    out[g] = v;
}
