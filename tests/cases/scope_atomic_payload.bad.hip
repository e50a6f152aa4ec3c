// expect: fence-scope
// arch: gfx942
// Atomic partial sums are announced by a relaxed ticket with no fence.
#include "gpu.h"

__global__ void BLOCK(64) scope_atomic_payload(const int* in, int* out, int* sum, int* ticket, int blocks) {
    const unsigned t = threadIdx.x;
    if (t)
        return;
    atomicAdd(sum, in[blockIdx.x]);
    if (atomicAdd(ticket, 1) == blocks - 1) {  // want: warning fence-scope
        *out = *sum;
    }
}
