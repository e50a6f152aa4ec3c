// expect: fence-scope
// arch: gfx942
// A volatile flag is raised after the payload with no fence between them.
#include "gpu.h"

__global__ void BLOCK(64) scope_volatile_flag(int* payload, volatile int* flag, int* out, int value) {
    if (threadIdx.x != 0)
        return;
    if (blockIdx.x == 0) {
        *payload = value;
        *flag = 1;  // want: error fence-scope
    } else {
        while (!*flag) {}
        __threadfence();
        out[blockIdx.x] = *payload;
    }
}
