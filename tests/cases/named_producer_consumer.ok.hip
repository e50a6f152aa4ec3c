// expect: none
// arch: gfx1250
// The producer wave only signals a named barrier, and the consumer wave signals and waits before it reads.
#include "gpu.h"

__global__ void BLOCK(64) named_producer_consumer(const float* in, float* out) {
    __shared__ __amdgpu_named_workgroup_barrier_t ready;
    __shared__ float line[32];
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 64 + t;
    if (t < 32)
        __builtin_amdgcn_s_barrier_init(&ready, 2);
    __syncthreads();
    if (t < 32) {
        line[t] = in[g];
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
        __builtin_amdgcn_s_barrier_signal_var(&ready, 2);
    } else {
        __builtin_amdgcn_s_barrier_join(&ready);
        __builtin_amdgcn_s_barrier_signal_var(&ready, 2);
        __builtin_amdgcn_s_barrier_wait(1);
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
        out[g] = line[t - 32];
    }
    __syncthreads();
}

// open: lds-race
