// expect: lds-bounds
// arch: sm_90
// flags: --block-size 256
// Only sm_90a allows more than 48 KiB of static shared memory.
#include "ptx.h"

__global__ void k(const float* in, float* out) {  // want: error lds-bounds
    const unsigned t = TID;
    __shared__ float big[50 * 256];
    for (int i = 0; i < 50; ++i) big[i * 256 + t] = in[i * 256 + t];
    __syncthreads();
    out[t] = big[50 * 256 - 1 - t];
}
