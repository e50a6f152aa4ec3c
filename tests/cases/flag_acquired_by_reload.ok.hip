// expect: none
// arch: gfx942
// open: global-race
// A relaxed spin is followed by one acquiring load of the same flag.
#include "gpu.h"

__global__ void BLOCK(64) flag_acquired_by_reload(const float* in, float* out, float* work, int* flag) {
    const unsigned t = threadIdx.x;
    if (t)
        return;
    if (blockIdx.x == 0) {
        *work = *in;
        __scoped_atomic_store_n(flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
    } else {
        while (!__scoped_atomic_load_n(flag, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) {
        }
        (void)__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE);
        out[blockIdx.x] = *work;
    }
}
