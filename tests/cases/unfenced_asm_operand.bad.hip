// expect: barrier-unfenced
// arch: gfx90a
// The count given as an asm operand leaves the store in flight.
#include "gpu.h"

template <int Count> __device__ void sync() {
    asm volatile("s_waitcnt lgkmcnt(%0)\n\ts_barrier" ::"n"(Count) : "memory");
}

__global__ void BLOCK(128) unfenced_asm_operand(const float* in, float* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    __shared__ float line[128];
    line[t] = in[g];
    sync<1>();  // want: error barrier-unfenced
    out[g] = line[127 - t];
}
