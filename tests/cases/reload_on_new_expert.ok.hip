// expect: none
// arch: gfx942
// The weights are reloaded, between barriers, whenever the expert changes, and always on the first trip.
#include "gpu.h"

__global__ void BLOCK(128)
    reload_on_new_expert(const float* in, float* out, const unsigned char* __restrict__ expert, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ float weights[128];
    int loaded = -1;
    float sum = 0;
    for (int k = 0; k < n; ++k) {
        if (expert[k] != loaded) {
            loaded = expert[k];
            __syncthreads();
            weights[t] = in[loaded * 128 + t];
            __syncthreads();
        }
        sum += weights[127 - t];
    }
    out[g] = sum;
}
