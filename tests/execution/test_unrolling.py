"""Which loops run round by round, and that a summary round keeps their defects."""

import pytest
from hosts import saved, scan_launched
from scanning import alarms, scan_source
from toolbox import compile_hip

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.unit import Unit

TILES = """
__global__ void kernel(float* data, int tiles) {
    __shared__ float tile[256];
    float sum = 0;
    for (int i = 0; i < tiles; ++i) {
        tile[threadIdx.x] = data[i * 256 + threadIdx.x];
        __syncthreads();
        sum += tile[255 - threadIdx.x];
        BARRIER
    }
    data[threadIdx.x] = sum;
}
void run(float* data) { kernel<<<1, 256>>>(data, COUNT); }
"""


@pytest.mark.parametrize("count", [2, 16, 100, 900])
@pytest.mark.parametrize(
    ("barrier", "expected"),
    [
        ("__syncthreads();", []),
        ("", [("error", "lds-race")]),
        ("if (i != tiles - 2) __syncthreads();", [("error", "lds-race")]),
        ("if (i != tiles - 1) __syncthreads();", []),
    ],
)
def test_a_loop_over_a_constant_of_the_host(tmp_path, count, barrier, expected):
    report = scan_launched(tmp_path, TILES.replace("BARRIER", barrier).replace("COUNT", str(count)))
    assert [(each.severity, each.rule) for each in alarms(report)] == expected
    assert not report.inputs[0].undecided


@pytest.mark.parametrize(
    ("barrier", "errors", "undecided"),
    [("__syncthreads();", 0, 0), ("", 1, 0), ("if (i != tiles - 2) __syncthreads();", 0, 1)],
)
def test_a_loop_too_long_to_run(tmp_path, barrier, errors, undecided):
    report = scan_launched(tmp_path, TILES.replace("BARRIER", barrier).replace("COUNT", "1000000"))
    assert (len(alarms(report)), len(report.inputs[0].undecided)) == (errors, undecided)


def rounds_run(tmp_path, body):
    """How often the kernel's one atomic is in the trace, and whether the last stands for later rounds."""
    source = saved(tmp_path, f"__global__ void BLOCK(64) kernel(int* sums, const int* in, int* out, int n) {{{body}}}")
    unit = Unit(read_ir(compile_hip(source, tmp_path / "unit.bc").read_bytes()), ScanOptions())
    events = next(unit.facts(unit.module.kernels))[1].trace.events
    atomics = [each for each in events if each.instruction.opcode == "atomicrmw"]
    return len(atomics), atomics[-1].is_beyond


ADD = "__atomic_fetch_add(&sums[i], 1, __ATOMIC_RELAXED);"
LDS = "__shared__ int tile[128]; const int t = threadIdx.x;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"for (int i = 0; i < 16; ++i) {ADD}", (4, True)),
        (f"for (int i = 0; i < 4; ++i) {ADD}", (4, False)),
        (f"for (int i = 0; i < 16; ++i) {ADD} sums[99] = 0;", (16, False)),
        (f"for (int i = 0; i < 16; ++i) {{ {ADD} out[16 * threadIdx.x + i] = 1; }}", (16, False)),
        (f"int x = 0; for (int i = 0; i < 16; ++i) {{ {ADD} x = 3 * x + i; }} out[x] = 0;", (16, False)),
        (f"int x = 0; for (int i = 0; i < 16; ++i) {{ {ADD} x += in[i]; }} if (x) __syncthreads();", (16, False)),
        (f"int x[16]; for (int i = 0; i < 16; ++i) {{ {ADD} x[i] = i; }} out[x[7]] = 0;", (16, False)),
        (f"int x = 0; for (int i = 0; i < 64; ++i) {{ {ADD} x += in[i]; }} out[x] = 0;", (4, True)),
    ],
)
def test_a_loop_is_cut_short_only_if_no_rule_can_tell_its_rounds_apart(tmp_path, body, expected):
    assert rounds_run(tmp_path, body) == expected


@pytest.mark.parametrize(
    ("work", "events"),
    [
        ("tile[t] = in[i]; __syncthreads();", 3),
        ("tile[t + i % 2 * 64] = in[i]; __syncthreads();", 4),
        ("if (i > 1) tile[t] = in[i]; __syncthreads();", 4),
        ("tile[t] = in[i]; if (in[i]) __syncthreads();", 4),
        ("tile[t] = in[i];", 4),
    ],
)
def test_two_rounds_are_enough_where_they_are_alike_and_end_in_a_barrier(tmp_path, work, events):
    assert rounds_run(tmp_path, f"{LDS} for (int i = 0; i < n; ++i) {{ {ADD} {work} }}") == (events, True)


NESTED = """
__global__ void BLOCK(128) kernel(int* out) {
    __shared__ int tile[16 * 128];
    for (int outer = 0; outer < 4; ++outer) {
        for (int i = FIRST, n = 0; n < 4; i += STEP, ++n) tile[(i SHIFT) * 128 + threadIdx.x] = n;
        __syncthreads();
    }
    out[threadIdx.x] = tile[threadIdx.x];
}
"""


@pytest.mark.parametrize(
    ("first", "step", "shift", "is_astray"),
    [
        ("0", "1", "", False),
        ("4 * outer", "1", "", False),
        ("5 * outer", "1", "", True),
        ("0", "outer + 2", "", False),
        ("0", "outer + 3", "", True),
        ("0", "1", "+ 4 * outer", False),
        ("0", "1", "+ 5 * outer", True),
    ],
)
def test_runs_of_an_inner_loop_share_only_the_values_that_are_equal(tmp_path, first, step, shift, is_astray):
    """Only the last run of the inner loop can leave the array."""
    source = NESTED.replace("FIRST", first).replace("STEP", step).replace("SHIFT", shift)
    assert [each.rule for each in alarms(scan_source(tmp_path, source))] == ["lds-bounds"] * is_astray
