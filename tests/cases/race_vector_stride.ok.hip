// expect: none
// arch: gfx942
// The 16-byte copies are 16 bytes apart.
#include "gpu.h"

__global__ void BLOCK(128) race_vector_stride(const float* in, float* out) {
    __shared__ float line[512];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_memcpy(line + t * 4, in + g * 4, 16);
    __syncthreads();
    out[g] = line[255 - t];
}
