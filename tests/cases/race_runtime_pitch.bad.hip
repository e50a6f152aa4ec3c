// expect: lds-race
// arch: gfx942
// A tile with a run-time pitch of at least 16 is transposed without a barrier.
#include "gpu.h"

__global__ void BLOCK(256) race_runtime_pitch(const float* in, float* out, unsigned padding) {
    extern __shared__ float tile[];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const unsigned pitch = 16 + padding % 4;
    tile[t / 16 * pitch + t % 16] = in[g];
    out[g] = tile[t % 16 * pitch + t / 16];  // want: error lds-race
}
