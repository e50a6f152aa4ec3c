// expect: lds-race
// arch: gfx942
// One case of a uniform switch reads another wave's element without a barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_switch_case(const float* in, float* out, int mode) {
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    switch (mode) {
    case 0:
        __syncthreads();
        out[g] = line[255 - t];
        break;
    case 3:
        out[g] = line[t ^ 128];  // want: error lds-race
        break;
    default:
        out[g] = line[t];
    }
}
