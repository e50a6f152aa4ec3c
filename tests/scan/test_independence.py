"""A kernel's verdict depends on that kernel alone: not on its neighbours, its worker or the way it is flattened."""

import pickle
import random

import pytest
from toolbox import CASES, compile_hip

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.lowering import flatten
from irscan.scan.module import judge_share, scan_module
from irscan.scan.shares import join_shares, share_count

# Each has its own `#line`, so that positions do not depend on the order.
PIECES = [
    """template <int Bits> __device__ unsigned high(unsigned i) { return i >> Bits; }
    __global__ void BLOCK(256) shifted(const int* in, int* out) { out[threadIdx.x] = in[high<32>(threadIdx.x)]; }""",
    """struct Index { int at[3]; };
    template <int N> __device__ Index next(Index x) { if constexpr (N == 0) return x; else return next<N - 1>(x); }
    __global__ void BLOCK(64) deep(int* out) {
        __shared__ int cell[64];
        Index index = {{0, (int)threadIdx.x, 0}};
        index = next<30>(next<30>(next<30>(next<30>(index))));
        cell[index.at[1]] = 1;
        out[threadIdx.x] = cell[63 - index.at[1]];
    }""",
    *(
        f"""__global__ void rotate{size}(float* out) {{
        __shared__ float tile[{size}];
        tile[threadIdx.x % {size}] = out[threadIdx.x];
        __syncthreads();
        out[threadIdx.x] = tile[(threadIdx.x + 1) % {size}];
    }}"""
        for size in (128, 256)
    ),
    """__global__ void BLOCK(64) from_even(int* out) { __shared__ int cell[64]; *out = even(cell, *out); }""",
    """__global__ void BLOCK(64) from_odd(int* out) { __shared__ int cell[64]; *out = odd(cell, *out); }""",
]
SHARED = """#include "gpu.h"
__device__ inline int odd(int* cell, int n);
__device__ inline int even(int* cell, int n) { cell[threadIdx.x] = n; return n ? odd(cell, n - 1) : 0; }
__device__ inline int odd(int* cell, int n) { return cell[63 - threadIdx.x] + (n ? even(cell, n - 1) : 0); }
"""


def ir_of(tmp_path, numbers):
    source = SHARED + "".join(f'#line {100 * (number + 1)} "k.hip"\n{PIECES[number]}\n' for number in numbers)
    return read_ir(compile_hip(source, tmp_path / "k.bc").read_bytes())


def verdicts(text):
    def essence(verdict):
        findings = [(each.rule, each.severity, each.location.line, each.message) for each in verdict.findings]
        questions = [(each.rule, each.reason) for each in verdict.undecided]
        return findings, questions, verdict.shapes, verdict.lds_accesses, verdict.lds_accesses_decided

    return {each.symbol: essence(each.verdict) for each in judge_share(text, ScanOptions(), (), None, 0, 1).kernels}


def test_shuffling_splitting_and_joining_changes_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr(flatten, "_MAX_STRUCT_MOVES", 10)
    numbers, alone = list(range(len(PIECES))), {}
    for number in numbers:
        alone |= verdicts(ir_of(tmp_path, [number]))
    assert [bool(findings) for findings, *_ in alone.values()][:2] == [True, True]
    rng = random.Random(0)
    for _ in range(3):
        rng.shuffle(numbers)
        cut = rng.randrange(1, len(numbers))
        assert verdicts(ir_of(tmp_path, numbers)) == alone
        assert verdicts(ir_of(tmp_path, numbers[:cut])) | verdicts(ir_of(tmp_path, numbers[cut:])) == alone


@pytest.mark.parametrize("count", [2, 8])
def test_shares_add_up_to_the_whole_report(tmp_path, count):
    text = ir_of(tmp_path, range(len(PIECES)))
    shares = [pickle.loads(pickle.dumps(judge_share(text, ScanOptions(), (), None, n, count))) for n in range(count)]
    assert join_shares(shares, "k") == scan_module(text, "k", ScanOptions())


def test_only_large_modules_are_divided():
    assert [share_count(size, 4) for size in (0, 50_000, 1_000_000, 10**9)] == [1, 1, 2, 4]


@pytest.mark.parametrize(
    "name",
    [
        "zero_poison_shift.bad",
        "zero_wave32_remainder.bad",
        "zero_loop_reaches.bad",
        "overlap_lds_fields.bad",
        "offset_clamped_block.ok",
        "scope_cluster.bad",
        "race_struct_copy.bad",
        "restrict_buffer_view.bad",
    ],
)
def test_both_pipelines_give_the_same_findings(tmp_path, monkeypatch, name):
    case = next(CASES.rglob(f"{name}.hip"))
    arch = case.read_text().split("// arch: ")[1].split()[0]
    text = read_ir(compile_hip(case, tmp_path / "k.bc", arch=arch).read_bytes())
    shallow = scan_module(text, "k", ScanOptions()).findings
    monkeypatch.setattr(flatten.Pipeline, "for_kernel", lambda _: flatten.Pipeline.DEEP)
    assert scan_module(text, "k", ScanOptions()).findings == shallow
