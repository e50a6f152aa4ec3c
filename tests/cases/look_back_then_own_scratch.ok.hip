// expect: none
// arch: gfx942
// The packed look-back word carries its own payload, and the scratch is shared only inside the block.
#include "gpu.h"

__global__ void BLOCK(128) look_back_then_own_scratch(const int* in, int* out, unsigned long* state, int* scratch) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int prefix;
    scratch[g] = in[g];
    if (t == 0) {
        unsigned long word = 1ul << 32;
        if (blockIdx.x)
            do
                word = __scoped_atomic_load_n(state + blockIdx.x - 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
            while (!(word >> 32));
        prefix = (int)word;
        __scoped_atomic_store_n(state + blockIdx.x, 1ul << 32 | (unsigned)(prefix + in[g]), __ATOMIC_RELAXED,
                                __MEMORY_SCOPE_DEVICE);
    }
    __syncthreads();
    out[g] = prefix + scratch[g ^ 64];
}
