// expect: lds-race
// arch: gfx942
// The double member of a union is written while other waves still read its float member.
#include "gpu.h"

__global__ void BLOCK(256) race_union_reuse(const float* in, double* out) {
    __shared__ union { float keys[256]; double sums[256]; } storage;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    storage.keys[t] = in[g];
    __syncthreads();
    const float key = storage.keys[t];
    storage.sums[t] = key;  // want: error lds-race
    __syncthreads();
    out[g] = storage.sums[255 - t];
}
