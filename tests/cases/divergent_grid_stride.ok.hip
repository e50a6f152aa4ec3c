// expect: none
// arch: gfx942
// The loop runs over whole rounds and guards only the access.
#include "gpu.h"

__global__ void BLOCK(256) divergent_grid_stride(float* data, int n) {
    const int t = threadIdx.x;
    for (int i = 0; i < n; i += 256) {
        if (i + t < n)
            data[i + t] *= 2;
        __syncthreads();
    }
}
