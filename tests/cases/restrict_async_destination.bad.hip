// expect: noalias-lds
// arch: gfx1250
// Async copies of other waves fill the tile that is read through restrict.
#include "gpu.h"

__device__ inline void copy_async(const int* from, int* to) {
    __builtin_amdgcn_global_load_async_to_lds_b32(AS_GLOBAL(from), AS_LDS(to), 0, 0);
}

__device__ int stage(int* __restrict__ line, const int* in) {  // want: error noalias-lds
    copy_async(in, line + threadIdx.x);
    __builtin_amdgcn_s_wait_asynccnt(0);
    __syncthreads();
    return line[127 - threadIdx.x];
}

__global__ void BLOCK(128) restrict_async_destination(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ int line[128];
    out[g] = stage(line, in + g);
}
