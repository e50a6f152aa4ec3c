// expect: barrier-unfenced
// arch: gfx1250
// LDS reads may still be outstanding at the bare barrier after which an async load overwrites them.
#include "gpu.h"

__global__ void BLOCK(128) unfenced_async_overwrite(const int* in, int* out, int tiles) {
    __shared__ int line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    int sum = 0;
    for (int k = 0; k < tiles; ++k) {
        __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(in + (size_t)k * 128 + t), AS_LDS(line + t), 0, 0);
        __builtin_amdgcn_s_wait_asynccnt(0);
        __syncthreads();
        const int v = line[127 - t];
        asm volatile("s_barrier_signal -1\ns_barrier_wait -1" ::: "memory");  // want: warning barrier-unfenced
        sum += v;
    }
    out[g] = sum;
}
