// expect: kernel-stub
// arch: gfx942
// The result goes to LDS and is never copied out.
#include "gpu.h"

__global__ void BLOCK(256) stub_result_dropped(const float* in, float* out) {  // want: warning kernel-stub
    __shared__ float line[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    line[t] = in[g];
    __syncthreads();
}
