// Normalises each row of a matrix to unit length, one block to a row.
#include <hip/hip_runtime.h>

constexpr unsigned kBlock = 256;

// Threads pass their partial sums to each other through `partials`, so it must not be __restrict__.
template <unsigned Threads, typename T>
__device__ T block_sum(T* partials, T value) {
    const unsigned tid = threadIdx.x;
    partials[tid] = value;
    __syncthreads();
    for (unsigned stride = Threads / 2; stride > 0; stride /= 2) {
        if (tid < stride)
            partials[tid] += partials[tid + stride];
        __syncthreads();
    }
    return partials[0];
}

template <typename T>
__global__ __launch_bounds__(kBlock) void normalise_rows(const T* __restrict__ in, T* __restrict__ out, unsigned cols) {
    __shared__ T scratch[kBlock];
    const size_t row = size_t(blockIdx.x) * cols;
    T squares = 0;
    for (unsigned col = threadIdx.x; col < cols; col += kBlock)
        squares += in[row + col] * in[row + col];
    const T length = __builtin_sqrt(block_sum<kBlock>(scratch, squares));
    for (unsigned col = threadIdx.x; col < cols; col += kBlock)
        out[row + col] = in[row + col] / length;
}

template __global__ void normalise_rows(const float*, float*, unsigned);
template __global__ void normalise_rows(const double*, double*, unsigned);
