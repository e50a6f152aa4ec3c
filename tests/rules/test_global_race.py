"""Races in global memory, and the many correct ways to share a buffer."""

import pytest
from outcomes import outcomes
from scanning import PRELUDE, alarms, only, scan_source
from toolbox import compile_hip

from irscan.core.launches import KernelLaunch, Span
from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module

HEAD = """__global__ void BLOCK(128) NAME(int* x, int* y, const int* in, int** table, int n, int m, int ld, int off) {
    const int t = threadIdx.x;"""
PRINTF = 'extern "C" __device__ long __ockl_printf_begin(long);\n'
GRID_HEAD = HEAD + " const int b = blockIdx.x, g = b * 128 + t;"

WITHIN_A_BLOCK = {
    "x[t] = in[t]; y[t] = x[127 - t];": "error",
    "x[t] = in[t]; __syncthreads(); y[t] = x[127 - t];": "cleared",
    "x[t] = in[t]; __threadfence(); y[t] = x[127 - t];": "error",
    "x[t] = in[t]; if (n > 3) __syncthreads(); y[t] = x[127 - t];": "error",
    "x[t] = in[t]; if (t < n) __syncthreads(); y[t] = x[127 - t];": "error",
    "if (t == 0) x[0] = n; if (t < 64) __syncthreads(); if (t == 127) y[0] = x[0];": "undecided",
    "if (t >= n) return; x[t] = in[t]; __syncthreads(); y[t] = x[0];": "cleared",
    "x[0] += in[t];": "error",
    "x[0] = t;": "error",
    "if (t == 0) x[0] = 0; atomicAdd(x, in[t]);": "error",
    "atomicAdd(x, in[t]); y[t] = x[0];": "error",
    "y[t] = x[127 - t]; atomicAdd(x + t, in[t]);": "error",
    "y[t] = x[127 - t]; __syncthreads(); atomicAdd(x + t, in[t]);": "cleared",
    "if (t < n) x[t] = x[n - 1 - t];": "error",
    "x[t * ld] -= x[0];": "error",
    "x[off + t + m * ld] /= x[off + m * ld];": "error",
    "x[t % 16 * ld + t / 16] = x[t / 16 * ld + t % 16];": "error",
    "for (int s = 64; s > 0; s /= 2) if (t < s) x[t] += x[t + s];": "warning",
    "for (int s = 1; s < 128; s *= 2) { if (t >= s) x[t] += x[t - s]; __syncthreads(); }": "error",
    "for (int i = 0; i < n; ++i) { x[t] = in[i]; __syncthreads(); y[i * 128 + t] = x[t ^ 64]; }": "error",
    "((char*)x)[t] = 1; y[t] = x[t];": "error",
    # Lanes of one wave run in step, and cannot store what they have yet to load.
    "x[t] = in[t]; y[t] = x[t ^ 1];": "warning",
    "x[t] = in[t]; __threadfence_block(); y[t] = x[t ^ 1];": "cleared",
    "x[t] = x[t ^ 1];": "cleared",
    # Strides, offsets and data keep threads apart.
    "x[t] = x[t] * 2 + 1;": "cleared",
    "x[t * ld] += 1;": "cleared",
    "x[off + t] = x[t];": "cleared",
    "x[t % 16 + t / 16 * ld] += in[t];": "cleared",
    "if (t < n) x[n + t] = x[t];": "cleared",
    "if (t < n) for (int j = 1; j < m; ++j) x[t + j * ld] += x[t + (j - 1) * ld];": "cleared",
    "for (int i = t; i < n; i += 128) x[i] = x[i] * 2;": "cleared",
    "if (t < n * m) x[t / n * ld + t % n] = t;": "cleared",
    "x[in[t]] += t;": "cleared",
    "table[t][0] += 1;": "cleared",
    # Equal values, atomics and flags.
    "x[0] = n; y[t] = x[0];": "cleared",
    "x[t / 2] = in[t / 2];": "cleared",
    "atomicAdd(x, in[t]);": "cleared",
    "if (in[t] > x[0]) __scoped_atomic_fetch_max(x, in[t], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);": "undecided",
    "if (x[0]) return; if (in[t] == n) x[0] = 1;": "undecided",
    "int v = x[0]; if (v > n) x[0] = v = n; if (t < v) y[t] = 1;": "undecided",
    "int v = x[0]; if (v > n) { v = n; if (t == 0) x[0] = n; } for (int i = t; i < v; i += 128) y[i] = 1;": "undecided",
    "int v = x[0]; y[t] = x[0] = v < n ? v : n;": "undecided",
    "float* f = (float*)x; float v = *f; if (v < 1) *f = v = 1; y[t] = in[t] / v;": "undecided",
    "if (x[0] < n) { y[t] = 1; x[0] = n; }": "error",
    "int v = x[0]; if (v > n) x[0] = n; y[t] = v;": "error",
    "int v = x[0]; if (t == 0) x[0] = n; y[t] = v > n ? v : n;": "error",
    "int v = x[0]; if (v > n) x[0] = m; y[t] = v > n ? n : v;": "error",
    "if (x[0] < t) x[0] = t;": "error",
    "int old = x[0]; while (!__atomic_compare_exchange_n(x, &old, old * in[t], true, 0, 0)) {}": "cleared",
    "if (x[0] < 0) { if (n) { y[t] = 1; __syncthreads(); } if (t == 0) x[0] = -x[0]; }": "undecided",
    "x[t + n * ld] = 1; y[t] = x[m + t * ld];": "undecided",
    "x[t + n * ld] = 1; __syncthreads(); y[t] = x[m + t * ld];": "cleared",
    "if (t == 0) x[n] = 1; y[t] = x[m];": "undecided",
    "if (t == 0) x[n] = x[m];": "cleared",
    "x[t + n * ld] = 1; x[m + t * ld] = 2;": "undecided",
    "x[in[t]] = 1; x[in[t + 128]] = 2;": "cleared",
    "__builtin_memcpy(x + t * ld, in, n);": "undecided",
    "__builtin_amdgcn_raw_buffer_store_b32(1, __builtin_amdgcn_make_buffer_rsrc(x, 0, n, 0), t, 0, 0);": "undecided",
    "x[t] = 1; __ockl_printf_begin(0);": "cleared",
    "if (in[t] == n) x[0] = t;": "undecided",
    # It takes inputs that callers hardly give.
    "int v = x[0]; for (int i = 0; i < n; ++i) __syncthreads(); y[t] = v; if (t == 0) x[0] = 1;": "warning",
    "if (t >= n - 1) x[0] = in[t];": "warning",
}
BETWEEN_BLOCKS = {
    "if (g < n - 1) x[g] = x[g + 128];": "warning",
    "if (t == 0) x[0] += in[b];": "warning",
    "if (g == 0) x[0] = 0; __syncthreads(); atomicAdd(x, in[g]);": "warning",
    "x[g] = in[g]; __threadfence(); __syncthreads(); y[g] = x[g ^ 128];": "warning",
    "x[t] = in[g];": "warning",
    "if (t == 0 && x[0] < b) x[0] = b;": "warning",
    "if (g < 64) x[g] += x[g + 64];": "undecided",
    "int v = x[0]; if (v > n) { v = n; if (t == 0) x[0] = n; } if (g < v) y[g] = 1;": "undecided",
    "x[g] = in[g]; __syncthreads(); __builtin_amdgcn_ds_gws_barrier(n, 0); y[g] = x[g ^ 128];": "cleared",
    "x[g] += 1;": "cleared",
    "x[b * ld + t] += 1;": "cleared",
    "if (b == 0) x[t] = t;": "cleared",
    "if (g == n - 1) x[0] = in[g];": "cleared",
    "if (t == 0) x[0] = n; y[g] = 1;": "cleared",
    "table[b][t] += 1;": "cleared",
    "for (int j = in[b] + t; j < in[b + 1]; j += 128) x[j] += 1;": "cleared",
    "if (t == 0 && in[b] == n) x[0] = b;": "undecided",
    "x[g] = 1; __syncthreads(); if (atomicAdd(*table, 1) == n) y[g] = x[g ^ 128];": "undecided",
    "x[g] = 1; __syncthreads(); if (atomicAdd(*table, 1) == n) y[g] = x[g];": "cleared",
}


@pytest.mark.parametrize("clang", ["clang-22", "clang-23"])
@pytest.mark.parametrize(
    ("head", "expected"), [(HEAD, WITHIN_A_BLOCK), (GRID_HEAD, BETWEEN_BLOCKS)], ids=["block", "grid"]
)
def test_outcomes(head, expected, clang, tmp_path):
    assert outcomes(tmp_path, "global-race", head, expected, PRINTF, clang=clang) == expected


@pytest.mark.parametrize(("blocks", "severities"), [(Span.exactly(1), []), (Span.exactly(8), ["error"])])
def test_the_launch_tells_whether_there_are_several_blocks(blocks, severities, tmp_path):
    source = PRELUDE + 'extern "C" ' + GRID_HEAD + "if (t == 0) x[0] += in[b]; }"
    text = read_ir(compile_hip(source, tmp_path / "unit.bc").read_bytes(), None)
    one = Span.exactly(1)
    launch = KernelLaunch("NAME", block=(Span.exactly(128), one, one), grid=(blocks, one, one))
    report = scan_module(text, "unit", ScanOptions(select=frozenset(["global-race"])), [launch])
    assert [each.severity for each in report.findings] == severities


@pytest.mark.parametrize(("width", "height"), [(64, 32), (32, 64)])
def test_a_guessed_block_is_no_wider_than_the_tile_of_a_block_index(width, height, tmp_path):
    source = f"""
    extern "C" __device__ size_t __ockl_get_group_id(unsigned);
    __global__ void kernel(int* x, int ld) {{
        const unsigned column = __ockl_get_group_id(0), row = __ockl_get_group_id(1);
        x[column * {width} + threadIdx.x + row * {height} * ld] *= 2;
    }}"""
    assert alarms(scan_source(tmp_path, source)) == []


def test_a_finding_names_both_threads_and_both_lines(tmp_path):
    source = """
    __global__ void BLOCK(128) kernel(int* x, int* y) {
        if (threadIdx.x == 0) x[5] = 1;
        if (threadIdx.x == 99) y[0] = x[5];
    }"""
    finding = only(alarms(scan_source(tmp_path, source)))
    assert (finding.rule, finding.details["kind"], finding.details["threads"]) == (
        "global-race",
        "read-after-write",
        [0, 99],
    )
    assert [each.location.line for each in finding.related] == [2, 3]
