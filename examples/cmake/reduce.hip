#include <hip/hip_runtime.h>

constexpr unsigned block_size = 256;

// Each step reads what another thread wrote, so `partial` must not be __restrict__.
__device__ inline float block_sum(float* __restrict__ partial, float value) {
    const unsigned thread = threadIdx.x;
    partial[thread] = value;
    __syncthreads();
    for (unsigned stride = block_size / 2; stride > 0; stride /= 2) {
        if (thread < stride)
            partial[thread] += partial[thread + stride];
        __syncthreads();
    }
    return partial[0];
}

__global__ void __launch_bounds__(block_size) sum_blocks(const float* __restrict__ values, float* __restrict__ sums) {
    __shared__ float partial[block_size];
    const float sum = block_sum(partial, values[size_t{blockIdx.x} * block_size + threadIdx.x]);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}
