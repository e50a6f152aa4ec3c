// expect: lds-race
// arch: gfx942
// Each thread copies 16 bytes, but the slots are 8 bytes apart.
#include "gpu.h"

__global__ void BLOCK(128) race_vector_stride(const float* in, float* out) {
    __shared__ float line[512];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_memcpy(line + t * 2, in + g * 4, 16);  // want: error lds-race
    __syncthreads();
    out[g] = line[255 - t];
}
