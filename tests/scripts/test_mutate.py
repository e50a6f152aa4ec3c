"""scripts/mutate plants valid, repeatable faults, and tells a caught one from a harmless one."""

import subprocess
import sys

import pytest
from toolbox import CASES, ROOT, compile_hip

from irscan.ir.module import Module
from irscan.llvm.reader import read_ir

TWO_KERNELS = """#include "gpu.h"
template <int N> __global__ void BLOCK(256) reverse(float* data) {
    __shared__ float line[256];
    line[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    __syncthreads();
    data[threadIdx.x] = line[255 - threadIdx.x] * N;
}
template __global__ void reverse<2>(float*);
template __global__ void reverse<3>(float*);
"""


def mutate(*args):
    command = [sys.executable, ROOT / "scripts" / "mutate", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("case", "stage", "kind", "rule"),
    [
        ("race_read_after_write", "frontend", "barrier", "lds-race"),
        ("restrict_tree_sum", "frontend", "noalias", "noalias-lds"),
        ("race_read_after_write", "frontend", "shrink", "lds-bounds"),
        ("scope_wavefront", "frontend", "fence", "fence-scope"),
    ],
)
def test_a_fault_planted_in_a_correct_kernel_is_caught(tmp_path, case, stage, kind, rule):
    module = compile_hip(CASES / f"{case}.ok.hip", tmp_path / "unit.bc", stage=stage)
    printed = mutate(module, "--kind", kind, "--count", 1, "--check").stdout
    assert f"{rule} (error)" in printed
    assert f"{kind}: 1 mutants: error 1," in printed


def test_deleting_a_redundant_barrier_is_not_counted_as_caught(tmp_path):
    module = compile_hip(TWO_KERNELS, tmp_path / "unit.bc")
    assert (
        "2 mutants: error 0, warning 0, undecided 0, masked 0, cleared 2"
        in mutate(module, "--kind=barrier", "--check").stdout
    )


def test_mutants_are_distinct_valid_repeatable_and_keep_one_kernel(tmp_path):
    module = compile_hip(TWO_KERNELS, tmp_path / "unit.bc")
    runs = []
    for name in ("first", "second"):
        assert mutate(module, "--seed", 7, "-o", tmp_path / name).returncode == 0
        runs.append({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()})
    assert runs[0] == runs[1]
    # The kernels share two barrier lines, and each has two fences and one array.
    assert len(set(runs[0].values())) == len(runs[0]) == 8
    assert all(len(Module(read_ir(data)).kernels) == 1 for data in runs[0].values())


def test_a_library_fence_is_narrowed_where_it_is_called(tmp_path):
    source = """#include "gpu.h"
    extern "C" __device__ void __atomic_work_item_fence(unsigned flags, int order, int scope);
    __global__ void publish(int* out) { *out = 1; __atomic_work_item_fence(1, 3, 2); }
    """
    mutate(compile_hip(source, tmp_path / "unit.bc"), "--kind=fence", "-o", tmp_path)
    assert "fence(i32 noundef 1, i32 noundef 3, i32 4)" in read_ir((tmp_path / "fence-0.ll").read_bytes())


def test_a_file_that_is_not_ir_is_named(tmp_path):
    (path := tmp_path / "notes.ll").write_text("not IR")
    done = mutate(path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"mutate: {path}: not valid LLVM IR")
