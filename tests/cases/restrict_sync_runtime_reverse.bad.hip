// expect: noalias-sync
// arch: gfx942
// A row of run-time length is written and read back reversed through restrict.
#include "gpu.h"

__global__ void __launch_bounds__(256)
    restrict_sync_runtime_reverse(const float* in, float* out, float* __restrict__ work, int n) {  // want: warning noalias-sync
    const unsigned t = threadIdx.x;
    work += (long)blockIdx.x * n;
    for (int i = t; i < n; i += blockDim.x)
        work[i] = in[i];
    __syncthreads();
    for (int i = t; i < n; i += blockDim.x)
        out[(long)blockIdx.x * n + i] = work[n - 1 - i];
}
