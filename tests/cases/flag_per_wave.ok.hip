// expect: none
// arch: gfx942
// Each wave keeps a volatile cursor of its own, so no other wave is told anything.
#include "gpu.h"

__global__ void BLOCK(256) take_turns(const int* in, int* out, int steps) {
    __shared__ volatile int cursor[4];
    __shared__ int batch[4][64];
    const unsigned wave = threadIdx.x / 64, lane = threadIdx.x % 64;
    cursor[wave] = 0;
    batch[wave][lane] = 0;
    __syncthreads();
    for (int step = 0; step < steps; ++step) {
        if (cursor[wave] == 0) batch[wave][lane] = in[step * 256 + threadIdx.x];
        cursor[wave] = step % 4;
        __builtin_amdgcn_wave_barrier();
        if (cursor[wave] != 3) out[step * 256 + threadIdx.x] = batch[wave][63 - lane];
        __builtin_amdgcn_wave_barrier();
    }
}
