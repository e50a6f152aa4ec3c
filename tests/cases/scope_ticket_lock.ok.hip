// expect: none
// arch: gfx942
// open: global-race
// The ticket lock is released with an agent release.
#include "gpu.h"

struct Lock {
    unsigned next, serving;

    __device__ void take() {
        const unsigned mine = __scoped_atomic_fetch_add(&next, 1u, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
        while (__scoped_atomic_load_n(&serving, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE) != mine) {
        }
    }

    __device__ void give() { __scoped_atomic_fetch_add(&serving, 1u, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE); }
};

__global__ void BLOCK(64) scope_ticket_lock(const float* in, float* out, Lock* lock) {
    const unsigned t = threadIdx.x;
    if (t == 0) {
        lock->take();
        *out += in[blockIdx.x];
        lock->give();
    }
}
