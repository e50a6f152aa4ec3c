// expect: none
// arch: gfx942
// An atomic ticket gives each surviving thread its own slot.
#include "gpu.h"

__global__ void BLOCK(256) compaction_by_ticket(const int* in, int* out) {
    __shared__ int kept[256], count;
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    if (t == 0)
        count = 0;
    __syncthreads();
    if (in[g] > 0)
        kept[atomicAdd(&count, 1)] = in[g];
    __syncthreads();
    if ((int)t < count)
        out[g] = kept[t];
}

// open: lds-bounds, lds-race, lds-uninit
