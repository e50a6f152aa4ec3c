// expect: noalias-sync
// arch: gfx942
// Rows wait for the rows they depend on and read their results through restrict.
#include "gpu.h"

__global__ void BLOCK(64) restrict_sync_csr_solve(const int* __restrict__ start, const int* __restrict__ column,  // want: error noalias-sync
                                                  float* __restrict__ y, int* done) {
    const unsigned t = threadIdx.x;
    if (t)
        return;
    float sum = 1;
    for (int j = start[blockIdx.x]; j < start[blockIdx.x + 1]; ++j) {
        const int c = column[j];
        while (!__scoped_atomic_load_n(done + c, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {
        }
        sum -= y[c];
    }
    y[blockIdx.x] = sum;
    __scoped_atomic_store_n(done + blockIdx.x, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
}
