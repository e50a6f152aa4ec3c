// expect: noalias-lds
// arch: gfx942
// A member function of an object in LDS qualifies its this pointer with restrict.
#include "gpu.h"

struct Exchange {
    float line[256];
    __device__ float mirror(float v) __restrict__ {  // want: error noalias-lds
        line[threadIdx.x] = v;
        __syncthreads();
        return line[255 - threadIdx.x];
    }
};

__global__ void BLOCK(256) restrict_this_pointer(const float* in, float* out) {
    __shared__ Exchange exchange;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    out[g] = exchange.mirror(in[g]);
}
