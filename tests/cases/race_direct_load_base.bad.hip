// expect: lds-race
// arch: gfx942
// Every wave gives the direct load the same LDS base.
#include "gpu.h"

__global__ void BLOCK(256) race_direct_load_base(const int* in, int* out) {
    __shared__ int line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __builtin_amdgcn_global_load_lds(AS_GLOBAL(in + g), AS_LDS(line), 4, 0, 0);  // want: error lds-race
    __builtin_amdgcn_s_waitcnt(VMCNT(0));
    __syncthreads();
    out[g] = line[t % 64];
}
