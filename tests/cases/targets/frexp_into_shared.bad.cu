// expect: lds-race
// arch: sm_80
// flags: --block-size 256
// libdevice's frexpf stores the exponent through its pointer, and no barrier follows.
#include "ptx.h"

extern "C" __device__ float __nv_frexpf(float, int*);

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ int exponent[256];
    __nv_frexpf(in[t], &exponent[t]);
    out[t] = exponent[255 - t];  // want: error lds-race
}
