// expect: lds-bounds
// arch: gfx942
// The array holds 254 floats, so the last float4 hangs over its end.
#include "gpu.h"

typedef float float4 __attribute__((ext_vector_type(4)));

__global__ void BLOCK(64) bounds_vector_tail(const float4* in, float* out) {
    __shared__ __attribute__((aligned(16))) float line[254];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 64 + t;
    reinterpret_cast<float4*>(line)[t] = in[g];  // want: error lds-bounds
    __syncthreads();
    out[g] = line[3 * t];
}
