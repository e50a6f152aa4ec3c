"""Each way in which a race could be passed over, or made up, beside its twin. All are compiled as one unit."""

import pytest
from scanning import scan_source

PROLOGUE = """
#define SYNC __syncthreads()
#define KERNEL(name) extern "C" __global__ void BLOCK(256) name(const int* in, int* out, int n, int m)
#define START __shared__ int a[1024], b[256], x; const int t = threadIdx.x; int v = in[t];
#define SHUFFLE(v, lane) __builtin_amdgcn_ds_bpermute((lane) * 4, v)
"""
ERRORS = {
    "flag_from_a_loop": "bool f = 0; for (int i = 0; i < n; ++i) f |= in[i] == 3; if (f) { a[t] = v; v = a[255 - t]; }",
    "barrier_that_no_thread_need_pass": "a[t] = v; if (t + 1 < n) SYNC; v = a[255 - t];",
    "barrier_behind_data": "a[t] = v; if (in[0] > 700) SYNC; v = a[255 - t];",
    "barrier_skipped_in_a_late_round": (
        "for (int i = 0; i < n; ++i) { a[t] = i; if (i % 8 != 7) SYNC; v += a[t ^ 64]; SYNC; }"
    ),
    "refill_in_a_late_round": "for (int i = 0; i < n; ++i) { a[t] = i; SYNC; v += a[t ^ 64]; if (i != 20) SYNC; }",
    "two_late_rounds": "for (int i = 0; i < n; ++i) if (i > 9 && t == 64 * (i % 2)) x = v;",
    "rounds_overlap": "for (int i = t; i < n; i += 192) a[i] = v;",
    "leaver_reads": "if (t >= 64) { out[t] = x; return; } if (t == 0) x = v; SYNC;",
    "waves_at_different_barriers": "if (t < 64) { SYNC; a[t] = v; } else { SYNC; v = a[t % 64]; }",
    "equal_on_most_inputs": "x = t < n;",
    "equal_on_most_data": "x = v == 12345;",
    "an_earlier_store_differs": "if (t == 0) *(volatile int*)&x = 1; if (t == 0) x = 2; if (t == 64) x = 2;",
    "narrow_index_wraps": "a[(unsigned char)(n + 2 * t)] = v;",
    "last_of_many_rounds": ("for (int i = 0; i < 2000; ++i) { SYNC; b[t] = v + i; SYNC; v += b[t ^ 64]; } b[t] = v;"),
    "share_of_each_thread": ("for (int i = t; i < 1024; i += 256) a[i] = v; if (t < 1024 >> n) v = a[t << n];"),
    "hash_table_cleared_late": (
        "for (int i = t; i < 1024; i += 256) a[i] = -1; "
        "for (int k = out[0] + t; k < out[1]; k += 256) atomicAdd(&a[(in[k] - n) * 79 & 1023], 1);"
    ),
    "clamp_that_skips_work": "if (t == 0) x = v; SYNC; if (x > n) { out[256 + t] = 1; x = n; }",
    "table_used_early": "b[t] = t * t; v = b[v & 255];",
    "shared_index_against_a_fill": "if (t == 0) x = v & 255; SYNC; b[t] = v; v = b[x];",
    "reduction_without_barrier": "b[t] = v; SYNC; for (int s = n / 2; s; s /= 2) if (t < s) b[t] += b[t + s];",
    "test_on_stored_data": "b[t] = v; SYNC; if (b[t ^ 1] > 900) x = 1; v = x;",
    "test_that_stored_constants_pass": "b[t] = t; SYNC; if (b[t ^ 1] < 900) x = 1; v = x;",
    "constant_replaced_in_a_loop": (
        "b[t] = 0; SYNC; for (int i = 0; i < n; ++i) b[t] += in[i]; SYNC; if (b[t ^ 1] > 900) x = 1; v = x;"
    ),
    "sums_of_different_waves": "v += SHUFFLE(v, t ^ 1); if (t % 64 == 0) x = v;",
    "ticket_before_reset": "if (t == 0) x = 0; if (atomicAdd(&x, 1) == 7) v = 0;",
    "ragged_last_block": "int g = blockIdx.x * 256 + t; if (g == n - 1) x = v; if (g < n) v = x;",
    "asserted_for_every_thread": "if (t >= n) __builtin_trap(); a[t] = v; if (n < 300) v = a[255 - t];",
}
ERRORS["after_many_own_updates"] = (
    "b[t] = 0;" + "".join(f"if (in[{i}] > 0) b[t] += {i};" for i in range(200)) + "SYNC; a[t] = b[t]; v = a[255 - t];"
)
WARNINGS = {
    "loop_that_may_not_run": "a[t] = v; for (int i = 0; i < n; ++i) SYNC; v = a[255 - t];",
    "two_flags_in_lds": "if (t < 2) b[t] = v; SYNC; if (b[0]) a[t] = v; if (b[1]) v = a[255 - t];",
    "fence_that_may_not_run": "a[t] = v; if (n) __threadfence_block(); v = a[t ^ 1];",
}
NOT_CLEARED = {
    "counter_that_stops": (
        "int k = 0; for (int i = 0; i < n; ++i) { if (i < 9) ++k; a[t] = v; if (k != i + 1) v = a[t ^ 64]; SYNC; }"
    ),
    "counter_that_restarts": "for (int i = 0, k = 0; i < n; ++i) { k = i == 30 ? 0 : k + 1; if (k != i + 1) x = t; }",
    "uniform_until_a_late_round": "int k = 0; for (int i = 0; i < n; ++i) { if (i == 20) k = -t; a[t + k] = v; SYNC; }",
    "threads_leave_in_different_rounds": "int i = 0; while (i < 9 || in[i * 256 + t]) ++i; a[t + i] = v;",
    "pointer_moves_to_lds_late": "int* p = out + t; for (int i = 0; i < n; ++i) { *p = t; if (i > 20) p = &x; }",
    "negative_remainder": "if (t == 0) a[10] = 1; if (t == 64) a[64 + v % 64] = 2;",
    "field_cut_out_by_shifts": "if (t == 0) a[0] = 1; if (t == 64 && n > 0) a[(unsigned)n << 24 >> 24] = 2;",
}
CLEARED = {
    "tiles": "for (int i = 0; i < n; ++i) { a[t] = in[i]; SYNC; v += a[255 - t]; SYNC; }",
    "double_buffer": "for (int i = 0; i < n; ++i) { a[i % 2 * 256 + t] = in[i]; SYNC; v += a[i % 2 * 256 + 255 - t]; }",
    "swapped_pointers": (
        "int *p = a, *q = b; for (int i = 0; i < n; ++i) { p[t] = v; SYNC; v = p[t ^ 64]; int* r = p; p = q; q = r; }"
    ),
    "ring_of_four": (
        "int s = -1; for (int i = 0; i < n; ++i) { s = s == 3 ? 0 : s + 1; a[s * 256 + t] = v; SYNC; "
        "v = a[s * 256 + (t ^ 64)]; }"
    ),
    "epilogue_in_the_other_buffer": (
        "for (int i = 0; i < n; ++i) { a[(i & 1) * 256 + t] = v; SYNC; v = a[(i & 1) * 256 + 255 - t]; "
        "} a[(n & 1) * 256 + t] = v;"
    ),
    "no_barrier_after_the_last_tile": (
        "for (int i = 0; i < n; ++i) { a[t] = v; SYNC; v = a[255 - t]; if (i + 1 < n) SYNC; }"
    ),
    "strided_fill": (
        "for (int i = t; i < n; i += 256) a[i] = in[i]; SYNC; for (int i = t; i < n; i += 256) v += a[n - 1 - i];"
    ),
    "reduction": "b[t] = v; SYNC; for (int s = n / 2; s > 0; s /= 2) { if (t < s) b[t] += b[t + s]; SYNC; }",
    "scan": "b[t] = v; SYNC; for (int d = 1; d < n; d *= 2) { int u = t >= d ? b[t - d] : 0; SYNC; b[t] += u; SYNC; }",
    "strided_loop_of_whole_rounds": (
        "for (int i = t; i < n * 256; i += 256) { b[t] = in[i]; SYNC; v += b[t ^ 64]; SYNC; } b[t] = v;"
    ),
    "sweep_up_a_tree": (
        "for (int d = 1, k = n; k > 0; k /= 2, d *= 2) { SYNC; "
        "if (t < k) a[d * (2 * t + 2) - 1] += a[d * (2 * t + 1) - 1]; }"
    ),
    "buffers_swapped_before_a_break": (
        "for (int i = 0, s = 0; i < 12; ++i) { int k = i + m; if (k >= n) break; "
        "a[s * 256 + t] = v; SYNC; v = a[s * 256 + (t ^ 64)]; s = (s + 1) % 2; }"
    ),
    "early_exit": "if (t >= n) return; a[t] = v; SYNC; v = a[255 - t];",
    "waves_hand_over_by_count": "if (t >= 64) { SYNC; v = a[t % 64]; } else { a[t] = v; SYNC; }",
    "one_writer_by_count": "if (blockIdx.x * 256 + t == n - 1) x = v; SYNC; v = x;",
    "all_store_one_value": "x = n * m + in[0];",
    "flags_set_by_data": "b[v & 255] = 1;",
    "all_lanes_have_the_sum": "for (int d = 32; d; d /= 2) v += SHUFFLE(v, t ^ d); b[t / 64] = v;",
    "own_column_by_data": "a[(v & 3) * 256 + t] += 1; a[(in[t + 256] & 3) * 256 + t] += 1;",
    "state_read_twice": "if (t == 0) x = v; SYNC; if (x == 1) a[t] = v; if (x == 2) v = a[255 - t];",
    "store_needs_the_load": "a[t] = v; SYNC; if (t < 64) a[t] = a[t ^ 1] + 1;",
    "assumed_pitch": "__builtin_assume(n == 16); a[t / 16 * n + t % 16] = v;",
}
UNDECIDED = {
    "scatter_before_a_part_placed_by_a_product": (
        "extern __shared__ int d[]; int* keys = d + n * m; keys[t] = v; SYNC; atomicAdd(&d[keys[t / 64] * m], 1);"
    ),
    "clamp_by_all": "if (t == 0) x = v; SYNC; v = x; if (v > n) x = v = n;",
    "test_on_a_stored_constant": "b[t] = t; SYNC; if (b[t ^ 1] > 900) x = 1; v = x;",
    "vote_on_stored_constants": (
        "b[t] = t; SYNC; if (__builtin_amdgcn_ballot_w64(b[t ^ 1] > 900)) a[t ^ 64] = v; v = a[t];"
    ),
    "own_index_kept_in_lds": "b[t] = v; SYNC; b[t] = t; SYNC; if (t == 70) b[b[t] & 255] = v; b[t] = 1;",
    "scatter": "a[v] = t;",
    "owner_by_data": "if (v == n) x = t;",
    "second_array_at_a_run_time_offset": "a[t] = v; a[n + t] = t;",
    "run_time_pitch": "a[t / 16 * n + t % 16] = v;",
    "same_sum_in_two_waves": "int s = 0; for (int i = 0; i < n; ++i) s += in[i * 128 + t % 128]; b[t % 128] = s;",
}
EXPECTED = {
    **dict.fromkeys(ERRORS, ("error",)),
    **dict.fromkeys(WARNINGS, ("warning",)),
    **dict.fromkeys(NOT_CLEARED, ("error", "warning", "undecided")),
    **dict.fromkeys(CLEARED, ("cleared",)),
    **dict.fromkeys(UNDECIDED, ("undecided",)),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    bodies = ERRORS | WARNINGS | NOT_CLEARED | CLEARED | UNDECIDED
    kernels = (f"KERNEL({name}) {{ START {body} out[t] = v; }}\n" for name, body in bodies.items())
    return scan_source(tmp_path_factory.mktemp("races"), PROLOGUE + "".join(kernels), select="lds-race")


def findings_of(report, name):
    return sorted((each for each in report.findings if name in each.kernels), key=lambda each: each.severity)


@pytest.mark.parametrize("name", EXPECTED)
def test_verdict(report, name):
    verdicts = [each.severity for each in findings_of(report, name)]
    verdicts += ["undecided" for each in report.inputs[0].undecided if name in each.kernels]
    assert [*verdicts, "cleared"][0] in EXPECTED[name]


def test_a_race_between_waves_is_shown_with_two_waves(report):
    for name in ERRORS.keys() - {"narrow_index_wraps"}:
        found = findings_of(report, name)[0]
        first, second = found.details["threads"]
        assert first // 64 != second // 64 and "wave barrier" not in found.message + found.remedy, name


def witness_of(report, name):
    return findings_of(report, name)[0].details["witness"]


def test_a_witness_gives_the_data_that_it_needs(report):
    witness = witness_of(report, "barrier_behind_data")
    (cell,) = witness["memory"]
    assert witness["complete"] and (cell["argument"], cell["offset"], cell["size"]) == (0, 0, 4)
    assert cell["value"] <= 700


def test_a_witness_runs_the_loop_up_to_its_late_round(report):
    assert witness_of(report, "refill_in_a_late_round")["arguments"]["2"] >= 22


def test_a_witness_passes_the_assertions_of_every_thread(report):
    assert 256 <= witness_of(report, "asserted_for_every_thread")["arguments"]["2"] < 300
