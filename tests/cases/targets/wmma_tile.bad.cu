// expect: lds-race
// arch: sm_80
// flags: --block-size 256
// The warps' tiles are 16 columns wide, and only 8 apart.
#include "ptx.h"

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ __attribute__((aligned(32))) float tiles[16][128];
    float sums[8];
    for (int i = 0; i < 8; ++i) sums[i] = in[256 * i + t];
    __hmma_m16n16k16_st_c_f32(&tiles[0][t / 32 * 8], sums, 128, 0);  // want: error lds-race
    __syncthreads();
    out[t] = tiles[t % 16][t / 16];
}
