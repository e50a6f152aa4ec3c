// expect: barrier-unfenced
// arch: gfx1250
// The tensor load is followed by a wait on the async counter, which does not cover it.
#include "gpu.h"

typedef int int4 __attribute__((ext_vector_type(4)));
typedef unsigned uint4 __attribute__((ext_vector_type(4)));
typedef int int8 __attribute__((ext_vector_type(8)));

#if __clang_major__ >= 23
#define TENSOR_LOAD(base, shape) __builtin_amdgcn_tensor_load_to_lds((uint4)base, shape, int4{}, int4{}, int8{}, 0)
#else
#define TENSOR_LOAD(base, shape) __builtin_amdgcn_tensor_load_to_lds_d2(base, shape, 0)
#endif

__global__ void BLOCK(128) unfenced_tensor_load(const int* in, int* out, int8 shape) {
    __shared__ int line[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    const int4 base = {1, (int)(size_t)AS_LDS(line), (int)(size_t)in, (int)((size_t)in >> 32)};
    if (t < 32) TENSOR_LOAD(base, shape);  // want: warning barrier-unfenced
    __builtin_amdgcn_s_wait_asynccnt(0);
    __syncthreads();
    out[g] = line[127 - t];
}
