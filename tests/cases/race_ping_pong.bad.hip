// expect: lds-race
// arch: gfx942
// The producer waves refill the slot that the consumer waves are reading.
#include "gpu.h"

__global__ void BLOCK(256) race_ping_pong(const float* in, float* out, int n) {
    __shared__ float slots[2][128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const bool producer = t < 128;
    float sum = 0;
    if (producer)
        slots[0][t] = in[t];
    __syncthreads();
    for (int k = 0; k < n; ++k) {
        if (producer)
            slots[0][t] = in[(size_t)(k + 1) * 128 + t];
        else
            sum += slots[0][t - 128];  // want: error lds-race
        __syncthreads();
    }
    out[g] = sum;
}
