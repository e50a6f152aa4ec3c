"""What was not checked makes a module incomplete, with the kernels, the cause and the remedy."""

import pytest
from scanning import scan_source
from toolbox import compile_hip

from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module

HELPER = """__device__ LINKAGE float swap(float* __restrict__ s) {
    s[threadIdx.x] = 1; __syncthreads(); return s[threadIdx.x]; }
"""
KERNELS = """__global__ void BLOCK(64) waits(float* out) { __shared__ float s[64]; out[threadIdx.x] = swap(s); }
__global__ void BLOCK(64) scales(float* out) { out[threadIdx.x] *= 2; }
"""
WHOLE = HELPER.replace("LINKAGE", "__forceinline__") + KERNELS


def gaps(report):
    (result,) = report.inputs
    assert result.status == ("incomplete" if result.gaps else "ok")
    assert all(gap.cause and gap.remedy for gap in result.gaps)
    return [(gap.kind, gap.kernels, gap.needs_link) for gap in result.gaps]


def ir_of(tmp_path, source, **compiling):
    return compile_hip(f'#include "gpu.h"\n{source}', tmp_path / "k.ll", **compiling).read_text()


@pytest.mark.parametrize("stage", ["optimized", "O0"])
def test_only_front_end_ir_clears_a_kernel_with_a_barrier(tmp_path, stage):
    assert gaps(scan_source(tmp_path, WHOLE, stage=stage)) == [("optimized", ("_Z5waitsPf",), False)]
    assert gaps(scan_source(tmp_path, WHOLE, stage=stage, select="lds-race")) == []


@pytest.mark.parametrize("compiling", [{}, {"stage": "O0", "extra": ["-Xclang", "-disable-llvm-passes"]}], ids=str)
def test_front_end_ir_is_complete(tmp_path, compiling):
    assert gaps(scan_source(tmp_path, WHOLE, **compiling)) == []


def test_optimized_ir_from_mlir_has_no_restrict_to_lose(tmp_path):
    text = ir_of(tmp_path, WHOLE, stage="optimized").replace(f'= "{tmp_path}/k.hip"', '= "LLVMDialectModule"')
    assert gaps(scan_module(read_ir(text.encode()), "k", ScanOptions())) == []


def test_an_unknown_instruction_costs_only_its_kernel(tmp_path):
    text = read_ir(ir_of(tmp_path, WHOLE).encode()).replace(" = fmul ", " = fnovel ")
    report = scan_module(text, "k", ScanOptions())
    assert gaps(report) == [("unchecked", ("_Z6scalesPf",), False)]
    assert "`fnovel`" in report.inputs[0].gaps[0].cause
    assert [each.verdict for each in report.inputs[0].kernel_results] == ["cleared", "unchecked"]


def test_an_open_question_of_the_main_rule_is_a_gap(tmp_path):
    source = """__device__ float down(float* s, int n) { return n ? down(s, n - 1) + 1 : 0; }
    __device__ float helper(float* __restrict__ s, int n) { s[threadIdx.x] = 1; return down(s, n) + s[0]; }
    __global__ void BLOCK(64) kernel(float* out, int n) { __shared__ float s[64]; out[threadIdx.x] = helper(s, n); }"""
    report = scan_source(tmp_path, source, select="noalias-lds")
    assert gaps(report) == [("undecided", ("_Z6kernelPfi",), False)]


def test_what_only_a_link_settles_is_told_apart(tmp_path):
    assert gaps(scan_source(tmp_path, HELPER.replace("LINKAGE", ""))) == [("uncalled", ("_Z4swapPf",), True)]
    declared = "__device__ float swap(float* __restrict__ s);\n"
    assert gaps(scan_source(tmp_path, declared + KERNELS)) == [("unlinked", ("_Z5waitsPf",), True)]


def test_an_external_function_that_gets_no_lds_is_no_gap(tmp_path):
    source = """__device__ float weight(const float* from);
    __global__ void BLOCK(64) kernel(float* out) {
        __shared__ float s[64];
        s[threadIdx.x] = weight(out);
        __syncthreads();
        out[threadIdx.x] = s[0];
    }"""
    assert gaps(scan_source(tmp_path, source)) == []


@pytest.mark.parametrize(
    ("qualifier", "expected"), [("__restrict__", [("undecided", ("_Z6kernelPf",), False)]), ("", [])]
)
def test_a_promise_that_only_a_recursive_call_reaches_is_not_passed_over(tmp_path, qualifier, expected):
    source = f"""__device__ float last(float* {qualifier} s) {{ s[threadIdx.x] = 1; __syncthreads(); return s[0]; }}
    __device__ float down(float* s, int n) {{ return n ? down(s, n - 1) : last(s); }}
    __global__ void BLOCK(64) kernel(float* out) {{ __shared__ float s[64]; out[threadIdx.x] = down(s, 3); }}"""
    assert gaps(scan_source(tmp_path, source)) == expected
