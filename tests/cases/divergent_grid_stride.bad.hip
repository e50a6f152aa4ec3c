// expect: barrier-divergent
// arch: gfx942
// A block-stride loop starts at the thread index, so in the last round only some threads reach its barrier.
#include "gpu.h"

__global__ void BLOCK(256) divergent_grid_stride(float* data, int n) {
    const int t = threadIdx.x;
    for (int i = t; i < n; i += 256) {
        data[i] *= 2;
        __syncthreads();  // want: note barrier-divergent
    }
}
