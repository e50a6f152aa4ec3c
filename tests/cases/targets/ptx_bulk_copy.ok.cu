// expect: none
// arch: sm_90
// flags: --block-size 256
// Every thread waits on the mbarrier that the copy reports to.
#include "ptx.h"

__device__ unsigned shared_address(void* p) { return (unsigned long)(__attribute__((address_space(3))) char*)p; }

__global__ void k(const float* in, float* out) {
    const unsigned t = TID;
    __shared__ __attribute__((aligned(16))) float row[256];
    __shared__ unsigned long arrived;
    const unsigned barrier = shared_address(&arrived);
    if (t == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
    __syncthreads();
    if (t == 0)
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], 1024;\n"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];"
                     ::"r"(shared_address(row)), "l"(in), "r"(barrier) : "memory");
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], 0; @!done bra again; }"
                 ::"r"(barrier) : "memory");
    out[t] = row[t];
}

// open: barrier-unbalanced, barrier-unfenced, lds-race
