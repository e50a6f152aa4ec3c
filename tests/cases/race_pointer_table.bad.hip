// expect: lds-race
// arch: gfx942
// Two entries of a table of tile pointers are half a tile apart.
#include "gpu.h"

struct Tiles { float* part[2]; };

__global__ void BLOCK(128) race_pointer_table(const float* in, float* out) {
    __shared__ float pool[256];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    Tiles tiles{{pool, pool + 64}};
    for (int i = 0; i < 2; ++i)
        tiles.part[i][t] = in[g * 2 + i];  // want: error lds-race
    __syncthreads();
    out[g] = tiles.part[0][127 - t] * tiles.part[1][127 - t];
}
