// expect: lds-race
// arch: gfx942
// A whole struct is copied out of another wave's slot before any barrier.
#include "gpu.h"

struct Body { float position[3], mass; int id; };

__global__ void BLOCK(128) race_struct_copy(const Body* in, Body* out) {
    __shared__ Body bodies[128];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    bodies[t] = in[g];
    out[g] = bodies[(t + 64) % 128];  // want: error lds-race
}
