// expect: lds-race
// arch: sm_80
// flags: --block-size 256
// The rows come from other warps, with no barrier between.
#include "ptx.h"

__device__ unsigned shared_address(void* p) { return (unsigned long)(__attribute__((address_space(3))) char*)p; }

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ __attribute__((aligned(16))) float tile[1024];
    for (int i = 0; i < 4; ++i) tile[256 * i + t] = in[256 * i + t];
    unsigned low, high;
    // Only the first sixteen lanes give an address, so the others' may lie outside the tile.
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"  // want: error lds-race
                 : "=r"(low), "=r"(high) : "r"(shared_address(tile + 64 * (t % 32))));
    out[t] = low + high;
}
