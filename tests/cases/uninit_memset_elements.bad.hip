// expect: lds-uninit
// arch: gfx942
// The memset is given a count of elements where it needs bytes, so three quarters of each row stay unwritten.
#include "gpu.h"

__global__ void BLOCK(128) uninit_memset_elements(const int* in, int* out) {
    __shared__ int rows[128][8];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __builtin_memset(rows[t], 0, 8);
    rows[t][0] = in[g];
    __syncthreads();
    out[g] = rows[127 - t][0] + rows[127 - t][5];  // want: error lds-uninit
}
