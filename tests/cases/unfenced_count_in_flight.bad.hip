// expect: barrier-unfenced
// arch: gfx942
// vmcnt(1) leaves the second direct load in flight, and that is the one which is read.
#include "gpu.h"

__global__ void BLOCK(256) unfenced_count_in_flight(const int* in, int* out) {
    __shared__ int stage[2][256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __builtin_amdgcn_global_load_lds(AS_GLOBAL(in + 2 * g), AS_LDS(stage[0] + t / 64 * 64), 4, 0, 0);
    __builtin_amdgcn_global_load_lds(AS_GLOBAL(in + 2 * g + 1), AS_LDS(stage[1] + t / 64 * 64), 4, 0, 0);
    COMPILER_BARRIER();
    __builtin_amdgcn_s_waitcnt(VMCNT(1));
    __builtin_amdgcn_s_barrier();  // want: error barrier-unfenced
    COMPILER_BARRIER();
    const int first = stage[1][255 - t];
    COMPILER_BARRIER();
    __builtin_amdgcn_s_waitcnt(VMCNT(0));
    __builtin_amdgcn_s_barrier();
    COMPILER_BARRIER();
    out[g] = first - stage[0][255 - t];
}
