// expect: none
// arch: gfx942
// Each thread takes the maximum of the same four LDS partials, so the trip count is uniform.
#include "gpu.h"

__global__ void BLOCK(256) uniform_reduced_maximum(const int* in, int* out) {
    __shared__ int partial[4];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t % 64 == 0)
        partial[t / 64] = in[g];
    __syncthreads();
    int most = 0;
    for (int w = 0; w < 4; ++w)
        most = partial[w] > most ? partial[w] : most;
    int sum = 0;
    for (int k = 0; k < most; ++k) {
        sum += in[g + k];
        __syncthreads();
    }
    out[g] = sum;
}
