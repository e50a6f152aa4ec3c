// expect: none
// arch: gfx1200
// The guard remembers that it has waited.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

struct Phase {
    bool open = true;

    __device__ Phase() { arrive(); }

    __device__ void close() {
        depart();
        open = false;
    }

    __device__ ~Phase() {
        if (open)
            depart();
    }
};

__global__ void BLOCK(128) unbalanced_raii_guard(const float* in, float* out, int early) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    Phase phase;
    const float v = in[g];
    if (early)
        phase.close();
    out[g] = v;
}
