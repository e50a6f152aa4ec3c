// expect: lds-race
// arch: gfx942
// Two extern arrays both start at the beginning of dynamic LDS.
#include "gpu.h"

extern __shared__ float keys[];
extern __shared__ float rest[];

__global__ void BLOCK(256) race_dynamic_aliases(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    float* values = rest;
    keys[t] = in[2 * g];
    values[255 - t] = in[2 * g + 1];  // want: error lds-race
    __syncthreads();
    out[g] = keys[t ^ 1] * values[t ^ 1];
}
