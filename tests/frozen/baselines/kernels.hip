#include "accessors.h"

__global__ void BLOCK(256) mirror(float* io) {
    __shared__ float tile[256];
    tile[threadIdx.x] = io[threadIdx.x];
    io[threadIdx.x] = get(tile, 255 - threadIdx.x);
}

__global__ void BLOCK(256) swap_halves(float* io) {
    __shared__ float tile[256];
    tile[threadIdx.x] = 2 * io[threadIdx.x];
    io[threadIdx.x] = get(tile, threadIdx.x ^ 128);
}

__global__ void BLOCK(256) share_twice(float* io) {
    __shared__ float slot;
    float first = share(&slot, io[300]);
    io[threadIdx.x] = first + share(&slot, io[301]);
}

__global__ void BLOCK(256) overrun(float* io) {
    __shared__ float row[256];
    row[threadIdx.x] = io[threadIdx.x];
    __syncthreads();
    io[threadIdx.x] = get(row, threadIdx.x + 1);
}

template <int N>
struct Exchange {
    static __device__ float run(float* __restrict__ cells, float value) {
        cells[threadIdx.x] = value;
        __syncthreads();
        return cells[N - 1 - threadIdx.x];
    }
};

template <int N>
__global__ void BLOCK(N) exchange(float* io) {
    __shared__ float cells[N];
    io[threadIdx.x] = Exchange<N>::run(cells, io[threadIdx.x]);
}
template __global__ void exchange<128>(float*);
template __global__ void exchange<256>(float*);

__global__ void BLOCK(256) scatter(const int* to, float* io) {
    __shared__ float cells[256];
    cells[to[threadIdx.x]] = io[threadIdx.x];
    io[threadIdx.x] = cells[to[256 + threadIdx.x]];
}
