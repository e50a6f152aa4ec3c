// expect: zero-divisor
// arch: gfx942
// A field that the initializer leaves out is zero, and a member function divides by it.
#include "gpu.h"

struct Shape {
    int rows, columns;
    __device__ NOINLINE int row_of(int i) const { return i / columns; }  // want: error zero-divisor
};

__global__ void BLOCK(256) zero_struct_field(const int* in, int* out) {
    const unsigned t = threadIdx.x;
    const size_t g = (size_t)blockIdx.x * 256 + t;
    const Shape shape{16};
    out[g] = in[shape.row_of(t)];
}
