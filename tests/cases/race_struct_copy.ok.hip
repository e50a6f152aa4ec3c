// expect: none
// arch: gfx942
// The struct is copied out after a barrier.
#include "gpu.h"

struct Body { float position[3], mass; int id; };

__global__ void BLOCK(128) race_struct_copy(const Body* in, Body* out) {
    __shared__ Body bodies[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    bodies[t] = in[g];
    __syncthreads();
    out[g] = bodies[(t + 64) % 128];
}
