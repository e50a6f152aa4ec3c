// expect: none
// arch: gfx90a
// open: global-race
// The atomic releases and acquires across the device.

kernel void k(global float* part, global atomic_int* ticket, global float* out, int blocks) {
    if (get_local_id(0)) return;
    part[get_group_id(0)] = get_group_id(0);
    if (atomic_fetch_add_explicit(ticket, 1, memory_order_acq_rel, memory_scope_device) != blocks - 1) return;
    float sum = 0;
    for (int b = 0; b < blocks; ++b) sum += part[b];
    *out = sum;
}
