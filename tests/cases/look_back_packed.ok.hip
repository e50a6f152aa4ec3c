// expect: none
// arch: gfx942
// The flag and the prefix share one atomic word, so no fence is needed.
#include "gpu.h"

__global__ void BLOCK(64) look_back_packed(const unsigned* in, unsigned* out, unsigned long long* state) {
    if (threadIdx.x != 0)
        return;
    const size_t b = blockIdx.x;
    unsigned long long seen = 0;
    if (b > 0)
        while (!((seen = __scoped_atomic_load_n(state + b - 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) >> 32)) {}
    const unsigned sum = (unsigned)seen + in[b];
    out[b] = sum;
    __scoped_atomic_store_n(state + b, 1ull << 32 | sum, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
