// expect: fence-scope
// arch: gfx942
// Block 0 raises a relaxed flag after its payload with no release.
#include "gpu.h"

__global__ void BLOCK(64) scope_relaxed_flag(int* payload, int* flag, int* out, int value) {
    if (threadIdx.x != 0)
        return;
    if (blockIdx.x == 0) {
        *payload = value;
        __scoped_atomic_store_n(flag, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);  // want: error fence-scope
    } else {
        while (!__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
        out[blockIdx.x] = *payload;
    }
}
