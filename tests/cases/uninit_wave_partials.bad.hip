// expect: lds-uninit
// arch: gfx942
// The final sum takes eight partials, as for waves of 32, but only four waves wrote one.
#include "gpu.h"

__global__ void BLOCK(256) uninit_wave_partials(const float* in, float* out) {
    __shared__ float partial[8];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t % 64 == 0)
        partial[t / 64] = in[g];
    __syncthreads();
    float sum = 0;
    for (int w = 0; w < 8; ++w)
        sum += partial[w];  // want: error lds-uninit
    out[g] = sum;
}
