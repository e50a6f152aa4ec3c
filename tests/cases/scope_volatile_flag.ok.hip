// expect: none
// arch: gfx942
// open: global-race
// A device fence separates the payload from the volatile flag.
#include "gpu.h"

__global__ void BLOCK(64) scope_volatile_flag(int* payload, volatile int* flag, int* out, int value) {
    if (threadIdx.x != 0)
        return;
    if (blockIdx.x == 0) {
        *payload = value;
        __threadfence();
        *flag = 1;
    } else {
        while (!*flag) {}
        __threadfence();
        out[blockIdx.x] = *payload;
    }
}
