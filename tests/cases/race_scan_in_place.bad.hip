// expect: lds-race
// arch: gfx942
// A Hillis-Steele scan reads its neighbour and updates its own element in the same phase.
#include "gpu.h"

__global__ void BLOCK(256) race_scan_in_place(const int* in, int* out) {
    __shared__ int line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    for (unsigned d = 1; d < 256; d *= 2) {
        __syncthreads();
        const int left = t >= d ? line[t - d] : 0;
        line[t] += left;  // want: error lds-race
    }
    out[g] = line[t];
}
