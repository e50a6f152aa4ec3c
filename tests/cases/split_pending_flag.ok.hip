// expect: none
// arch: gfx1200
// A flag in a guard object records the open signal, and the destructor waits for it.
#include "gpu.h"

struct Arrival {
    bool open = false;
    __device__ void signal() { finish(); __builtin_amdgcn_s_barrier_signal(-1); open = true; }
    __device__ void finish() { if (open) __builtin_amdgcn_s_barrier_wait(-1); open = false; }
    __device__ ~Arrival() { finish(); }
};

__global__ void BLOCK(128) split_pending_flag(const float* in, float* out, int n) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 128 + t;
    Arrival arrival;
    float sum = 0;
    for (int k = 0; k < n; ++k) {
        sum += in[g + k];
        if (k % 3 == 0)
            arrival.signal();
    }
    out[g] = sum;
}

// open: barrier-unbalanced
