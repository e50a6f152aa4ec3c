// expect: none
// arch: gfx90a
// The bound allows 16x16, where one wave would hold four rows. With a matrix instruction, a row is a wave.
#include "gpu.h"

using Accumulator = float __attribute__((ext_vector_type(4)));

__global__ void __launch_bounds__(256) matrix_wave_rows(const float* in, float* out) {
    __shared__ float by_wave[16];
    const float value = in[threadIdx.y * 64 + threadIdx.x];
    const Accumulator product = __builtin_amdgcn_mfma_f32_16x16x4f32(value, value, Accumulator{}, 0, 0, 0);
    if (threadIdx.x == 0) by_wave[threadIdx.y] = product[0];
    if (threadIdx.y >= 4) return;
    __syncthreads();
    out[threadIdx.y * 64 + threadIdx.x] = by_wave[threadIdx.y ^ 1];
}
