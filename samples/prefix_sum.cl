// Replaces each run of 128 counts by its running total.
#define GROUP 128

// Each step reads what other work-items wrote in the last one, so `totals` must not be restrict.
uint running_total(local uint* restrict totals, uint count) {
    const uint id = get_local_id(0);
    totals[id] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = 1; reach < GROUP; reach *= 2) {
        if (id >= reach)
            count += totals[id - reach];
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[id] = count;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return count;
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void prefix_sum(global uint* counts) {
    local uint scratch[GROUP];
    const size_t i = get_group_id(0) * GROUP + get_local_id(0);
    counts[i] = running_total(scratch, counts[i]);
}
