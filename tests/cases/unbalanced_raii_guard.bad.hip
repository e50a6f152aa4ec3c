// expect: barrier-unbalanced
// arch: gfx1200
// The guard's destructor waits a second time after an explicit wait.
#include "gpu.h"

__device__ inline void arrive() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
}

__device__ inline void depart() {
    __builtin_amdgcn_s_barrier_wait(-1);  // want: error barrier-unbalanced
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

struct Phase {
    bool open = true;

    __device__ Phase() { arrive(); }

    __device__ void close() { depart(); }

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
