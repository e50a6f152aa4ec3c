// expect: none
// arch: gfx942
// open: global-race
// The agent release covers global memory.
#include "gpu.h"

__global__ void BLOCK(64) scope_local_only_fence(const float* in, float* out, float* work, int* flag) {
    const unsigned t = threadIdx.x;
    if (t)
        return;
    if (blockIdx.x == 0) {
        *work = *in;
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent", "global");
        __scoped_atomic_store_n(flag, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    } else {
        while (!__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {
        }
        out[blockIdx.x] = *work;
    }
}
