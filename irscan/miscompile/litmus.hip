// The kernels of `irscan probe`. Each hands data between threads through a __restrict__ pointer, which is undefined,
// so a compiler that sees through the barrier breaks it. They need no header, and build as HIP and as CUDA.

#define DEVICE __attribute__((device)) inline
#define INLINED DEVICE __attribute__((always_inline))
#define KERNEL extern "C" __attribute__((global, launch_bounds(256)))

#ifdef __NVPTX__
#define THREAD __nvvm_read_ptx_sreg_tid_x()
DEVICE void fenced() { __syncthreads(); }
INLINED void assembly() { asm volatile("bar.sync 0;" ::: "memory"); }
#else
#define THREAD __builtin_amdgcn_workitem_id_x()
// As HIP spells __syncthreads.
DEVICE void fenced() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#ifdef __GFX12__
INLINED void assembly() { asm volatile("s_wait_dscnt 0\n\ts_barrier_signal -1\n\ts_barrier_wait -1" ::: "memory"); }
extern "C" __attribute__((device)) void wait_for_lds(short) asm("llvm.amdgcn.s.wait.dscnt");
#else
INLINED void assembly() { asm volatile("s_waitcnt lgkmcnt(0)\n\ts_barrier" ::: "memory"); }
#define wait_for_lds __builtin_amdgcn_s_waitcnt
#endif
INLINED void bare() {
    wait_for_lds(0);
    __builtin_amdgcn_s_barrier();
}
#endif

#ifdef __GFX12__
DEVICE void split() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
    __builtin_amdgcn_s_barrier_wait(-1);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#endif

DEVICE __attribute__((noinline)) void call() { fenced(); }

// The second load can be replaced by the first.
template <void kBarrier()>
INLINED float load(float* __restrict__ slots, float value) {
    const float before = slots[0];
    kBarrier();
    if (THREAD == 0)
        slots[0] = value;
    kBarrier();
    return before + slots[0];
}

// The first store looks dead to its own thread.
template <void kBarrier()>
INLINED float store(float* __restrict__ slots, float value) {
    float* mine = slots + THREAD;
    *mine = value;
    kBarrier();
    const float next = mine[1];
    kBarrier();
    *mine = next;
    return next;
}

// An offset that only the launch knows keeps constant propagation from removing the parameter.
#define IN_LDS(form, access)                                                    \
    KERNEL void form##_##access(float* data, unsigned offset) {                 \
        __attribute__((shared)) float pool[520];                                \
        const unsigned thread = THREAD;                                         \
        pool[thread] = pool[thread + 256] = data[thread];                       \
        form();                                                                 \
        const float result = access<form>(pool + (offset & 128), data[thread + 256]); \
        form();                                                                 \
        data[thread] = result + pool[255 - thread];                             \
    }
#define IN_GLOBAL_MEMORY(access)                                         \
    KERNEL void global_##access(float* slots, float* data) {             \
        data[THREAD] = access<fenced>(slots, data[THREAD]);              \
    }
#define FORM(form) IN_LDS(form, load) IN_LDS(form, store)

FORM(fenced)
FORM(assembly)
FORM(call)
#ifndef __NVPTX__
FORM(bare)
#endif
#ifdef __GFX12__
FORM(split)
#endif
IN_GLOBAL_MEMORY(load)
IN_GLOBAL_MEMORY(store)

#ifndef __NVPTX__
// Correct, and with no __restrict__: the first barrier of a round must wait for the store of the round before.
KERNEL void loop_wait(float* data, int rounds) {
    __attribute__((shared)) float ring[256];
    const unsigned thread = THREAD;
    float sum = ring[thread] = data[thread];
    fenced();
#pragma nounroll
    for (int round = 0; round < rounds; ++round) {
        fenced();
        sum += ring[(thread + 64) % 256];
        fenced();
        ring[thread] = sum;
    }
    data[thread] = sum;
}
#endif
