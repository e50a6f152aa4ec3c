// expect: barrier-unfenced
// arch: sm_90a
// flags: --block-size 128
// The product may still be reading the tile when that is refilled.
#include "ptx.h"

__device__ unsigned shared_address(void* p) { return (unsigned long)(__attribute__((address_space(3))) char*)p; }

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ __attribute__((aligned(1024))) float tile[512];
    for (int i = 0; i < 4; ++i) tile[128 * i + t] = in[128 * i + t];
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    const unsigned long descriptor = shared_address(tile) >> 4 | 16ul << 32 | 3ul << 62;
    float a = 0, b = 0, c = 0, d = 0;
    asm volatile("wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%0, %1, %2, %3}, %4, %4, 1, 1, 1;\n"
                 "wgmma.commit_group.sync.aligned;\n wgmma.wait_group.sync.aligned 1;"
                 : "+f"(a), "+f"(b), "+f"(c), "+f"(d) : "l"(descriptor) : "memory");
    __syncthreads();  // want: error barrier-unfenced
    tile[t] = a + b + c + d;
    out[t] = tile[t];
}
