// expect: none
// arch: gfx942
// open: global-race
// The flag is raised with a release at device scope.
#include "gpu.h"

__global__ void BLOCK(64) scope_relaxed_flag(int* payload, int* flag, int* out, int value) {
    if (threadIdx.x != 0)
        return;
    if (blockIdx.x == 0) {
        *payload = value;
        __scoped_atomic_store_n(flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    } else {
        while (!__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE)) {}
        out[blockIdx.x] = *payload;
    }
}
