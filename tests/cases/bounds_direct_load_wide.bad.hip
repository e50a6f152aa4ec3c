// expect: lds-bounds
// arch: gfx950
// A 16-byte direct load lands 16 bytes per lane, but the array is sized for 8.
#include "gpu.h"

__global__ void BLOCK(64) bounds_direct_load_wide(const int* in, int* out) {
    __shared__ int line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 64 + t;
    __builtin_amdgcn_global_load_lds(AS_GLOBAL(in + g * 4), AS_LDS(line), 16, 0, 0);  // want: error lds-bounds
    __builtin_amdgcn_s_waitcnt(VMCNT(0));
    __syncthreads();
    out[g] = line[127 - t];
}
