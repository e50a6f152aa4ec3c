#pragma once
#include "gpu.h"

__device__ inline float get(const float* cells, int index) { return cells[index]; }

__device__ inline float share(float* slot, float value) {
    if (threadIdx.x == 0) *slot = value;
    __syncthreads();
    return *slot;
}
