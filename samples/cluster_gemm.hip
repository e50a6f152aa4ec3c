// The skeleton of a split-K GEMM for gfx1250: two workgroups of a cluster each sum half of K, and the owner adds up.
// It is correct as it stands. -DFAULT=NAME puts in one of the faults below.
enum Fault { NONE, SKIPPED_WAIT, PEER_LEAVES, NO_SIGNAL, NARROW_FENCE, UNDRAINED_LOAD, WRAPPED_OFFSET, EMPTY_BODY };
#ifndef FAULT
#define FAULT NONE
#endif

#define DEVICE __attribute__((device))
#define KERNEL __attribute__((global, amdgpu_flat_work_group_size(128, 128), cluster_dims(2, 1, 1)))
using size_t = __SIZE_TYPE__;
using GlobalWord = __attribute__((address_space(1))) int;
using LdsWord = __attribute__((address_space(3))) int;

constexpr int kCluster = -3;
constexpr unsigned kSlotBytes = 256 * 256 * sizeof(int);

DEVICE void workgroup_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

DEVICE void cluster_arrive() {
    workgroup_barrier();
    if (__builtin_amdgcn_workitem_id_x() < 32) __builtin_amdgcn_s_barrier_signal(kCluster);
}

KERNEL void cluster_gemm(int* a, char* workspace, int* out, int tiles) {
    if (FAULT == EMPTY_BODY) return;
    __attribute__((shared)) int tile[128];
    const unsigned t = __builtin_amdgcn_workitem_id_x(), block = __builtin_amdgcn_workgroup_id_x();
    const bool is_owner = block % 2 == 0;

    // Both workgroups must have started before either loads.
    if (FAULT != NO_SIGNAL) cluster_arrive();
    if (FAULT != SKIPPED_WAIT || tiles > 0) __builtin_amdgcn_s_barrier_wait(kCluster);

    int sum = 0;
    for (int k = 0; k < tiles; ++k) {
        int* source = a + (size_t(block) * tiles + k) * 128 + t;
        __builtin_amdgcn_global_load_async_to_lds_b32((GlobalWord*)source, (LdsWord*)(tile + t), 0, 0);
        if (FAULT != UNDRAINED_LOAD) __builtin_amdgcn_s_wait_asynccnt(0);
        workgroup_barrier();
        sum += tile[127 - t];
        workgroup_barrier();
    }

    char* slot = workspace + (FAULT == WRAPPED_OFFSET ? size_t(block * kSlotBytes) : size_t(block) * kSlotBytes);
    reinterpret_cast<int*>(slot)[t] = sum;
    if (FAULT != NARROW_FENCE) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "cluster");
    cluster_arrive();
    if (FAULT == PEER_LEAVES && !is_owner) return;
    __builtin_amdgcn_s_barrier_wait(kCluster);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "cluster");
    if (is_owner) out[size_t(block) * 64 + t] = sum + reinterpret_cast<int*>(slot + kSlotBytes)[t];
}
