// expect: none
// arch: gfx942
// In each step only the lower thread of a pair touches the pair.
#include "gpu.h"

__global__ void BLOCK(256) bitonic_sort(const int* in, int* out) {
    __shared__ int keys[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    keys[t] = in[g];
    __syncthreads();
    for (unsigned k = 2; k <= 256; k <<= 1)
        for (unsigned j = k >> 1; j > 0; j >>= 1) {
            const unsigned peer = t ^ j;
            if (peer > t && (keys[t] > keys[peer]) == ((t & k) == 0)) {
                const int mine = keys[t];
                keys[t] = keys[peer];
                keys[peer] = mine;
            }
            __syncthreads();
        }
    out[g] = keys[t];
}
