// expect: none
// arch: gfx942
// Thread 0 draws the next tile and broadcasts it, so the whole workgroup leaves the loop together.
#include "gpu.h"

__global__ void BLOCK(256) persistent_work_queue(const float* in, float* out, int* queue, int tiles) {
    __shared__ int next;
    const unsigned t = threadIdx.x;
    for (;;) {
        if (t == 0)
            next = atomicAdd(queue, 1);
        __syncthreads();
        const int tile = next;
        __syncthreads();
        if (tile >= tiles)
            break;
        out[(size_t)tile * 256 + t] = in[(size_t)tile * 256 + t];
    }
}
