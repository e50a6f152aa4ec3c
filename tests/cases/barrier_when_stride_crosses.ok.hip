// expect: none
// arch: gfx942
// Steps that stay inside a wave use a wave barrier, and the others a workgroup barrier.
#include "gpu.h"

__device__ inline void wave_sync() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__global__ void BLOCK(256) barrier_when_stride_crosses(const float* in, float* out, int steps) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    __shared__ float line[256];
    float v = in[g];
    for (int s = 0; s < steps; ++s) {
        const unsigned d = 1u << (s & 7);
        line[t] = v;
        if (d >= 64)
            __syncthreads();
        else
            wave_sync();
        v += line[t ^ d];
        if (d >= 64)
            __syncthreads();
        else
            wave_sync();
    }
    out[g] = v;
}
