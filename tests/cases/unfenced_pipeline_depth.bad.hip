// expect: barrier-unfenced
// arch: gfx942
// The loop keeps two direct loads in flight although it is only one tile ahead.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_pipeline_depth(const int* in, int* out, int tiles) {
    __shared__ int ring[2][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const unsigned wave = t / 64 * 64;
    int sum = 0;
    __builtin_amdgcn_global_load_lds(AS_GLOBAL(in + t), AS_LDS(ring[0] + wave), 4, 0, 0);
    for (int k = 0; k < tiles; ++k) {
        __builtin_amdgcn_global_load_lds(AS_GLOBAL(in + (size_t)(k + 1) * 256 + t), AS_LDS(ring[(k + 1) & 1] + wave), 4, 0, 0);
        asm volatile("s_waitcnt vmcnt(2)\n\ts_barrier" ::: "memory");  // want: error barrier-unfenced
        sum += ring[k & 1][255 - t];
        asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory");
    }
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    out[g] = sum;
}
