// Transposes a square matrix through LDS. n is a multiple of the tile, and each block has 256 threads.
#include <hip/hip_runtime.h>

constexpr unsigned kTile = 32;
constexpr unsigned kRowsPerPass = 256 / kTile;

__global__ __attribute__((amdgpu_flat_work_group_size(256, 256)))
void transpose(const float* __restrict__ in, float* __restrict__ out, unsigned n) {
    // Each column lies in a single bank. Rows of kTile + 1 would spread it over all of them.
    __shared__ float tile[kTile][kTile];
    const unsigned x = threadIdx.x % kTile, y = threadIdx.x / kTile;
    const size_t top = blockIdx.y * kTile, left = blockIdx.x * kTile;
    for (unsigned pass = 0; pass < kTile; pass += kRowsPerPass)
        tile[y + pass][x] = in[(top + y + pass) * n + left + x];
    __syncthreads();
    for (unsigned pass = 0; pass < kTile; pass += kRowsPerPass)
        out[(left + y + pass) * n + top + x] = tile[x][y + pass];
}
