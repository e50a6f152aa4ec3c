// expect: lds-race
// arch: gfx942
// A row of run-time length is staged in dynamic LDS and read backwards with no barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_dynamic_runtime_size(const float* in, float* out, int n) {
    extern __shared__ float row[];
    const size_t base = (size_t)blockIdx.x * n;
    for (int i = threadIdx.x; i < n; i += 256)
        row[i] = in[base + i];
    for (int i = threadIdx.x; i < n; i += 256)
        out[base + i] = row[n - 1 - i];  // want: error lds-race
}
