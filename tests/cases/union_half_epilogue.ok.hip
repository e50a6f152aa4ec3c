// expect: none
// arch: gfx942
// The union changes from half inputs to float results only across barriers.
#include "gpu.h"

typedef float float4 __attribute__((ext_vector_type(4)));

__global__ void BLOCK(128) union_half_epilogue(const _Float16* in, float4* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;

    __shared__ union {
        _Float16 halves[1024];
        float4 quads[128];
        float words[512];
    } lds;

    for (int i = 0; i < 8; ++i)
        lds.halves[i * 128 + t] = in[g * 8 + i];
    __syncthreads();
    float sum[4] = {};
    for (int i = 0; i < 8; ++i)
        sum[i / 2] += lds.halves[t * 8 + i];
    __syncthreads();
    for (int i = 0; i < 4; ++i)
        lds.words[i * 128 + t] = sum[i];
    __syncthreads();
    out[g] = lds.quads[t];
}
