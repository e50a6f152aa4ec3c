// Divides each row of a matrix by its diagonal element, one block to a row.
#ifndef __global__  // Lets clang compile this without the CUDA toolkit.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(threads) __attribute__((launch_bounds(threads)))
#include <__clang_cuda_builtin_vars.h>
#endif

// One thread writes `slot` and all the others read it, so it must not be __restrict__.
__device__ inline float broadcast(float* __restrict__ slot, float value, unsigned owner) {
    if (threadIdx.x == owner)
        *slot = value;
    __syncthreads();
    return *slot;
}

__global__ __launch_bounds__(128) void scale_by_pivot(float* matrix) {
    __shared__ float pivot;
    float& element = matrix[blockIdx.x * 128 + threadIdx.x];
    element /= broadcast(&pivot, element, blockIdx.x);
}
