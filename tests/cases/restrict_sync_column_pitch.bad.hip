// expect: noalias-sync
// arch: gfx942
// Threads swap elements of a column with a run-time pitch through restrict.
#include "gpu.h"

__global__ void BLOCK(128)
    restrict_sync_column_pitch(const float* in, float* out, float* __restrict__ work, long pitch) {  // want: warning noalias-sync
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    work[t * pitch + blockIdx.x] = in[g];
    __syncthreads();
    out[g] = work[(127 - t) * pitch + blockIdx.x];
}
