"""Configuration, comments, baselines and fixes through the command line, on IR from real compilers."""

import json
import re
import shutil
from pathlib import Path

import pytest
from toolbox import CASES, ROOT, SAMPLES, compile_hip, run_cli

from irscan.project.config import load_config

pytestmark = pytest.mark.usefixtures("project")
TREE_SUM = (CASES / "restrict_tree_sum.bad.hip").read_text()

# The qualifiers marked /*!*/ are at fault. Structs, `this` and a returned struct all shift the IR's parameters.
SIGNATURES = """\
#include "gpu.h"
struct Pair { float a; int b; };
struct Empty {};
struct Large { float v[40]; };
#define EXCHANGE(slot) slot[threadIdx.x] = *in; __syncthreads(); float got = slot[255 - threadIdx.x]; __syncthreads()

__device__ float shifted(Pair, float* /*!*/__restrict__ lds, const float* __restrict__ in, Empty) {
    EXCHANGE(lds);
    return got;
}
struct Tile {
    template <typename T>
    __device__ Large member(const T* __restrict__ in,  // größe
                            T* /*!*/__restrict__ lds) const {
        EXCHANGE(lds);
        return {{got}};
    }
};
__global__ void BLOCK(256) kernel(const float* __restrict__ in, float* __restrict__ out) {
    __shared__ float a[256], b[256], c[256];
    auto lambda = [in](int unused, float* /*!*/__restrict__ lds) { EXCHANGE(lds); return got; };
    out[blockIdx.x * 256 + threadIdx.x] = shifted({}, a, in, {}) + Tile().member(in, b).v[0] + lambda(0, c);
}
"""


def check(source, *flags, **compiler):
    return run_cli("check", compile_hip(source, Path("k.bc").absolute(), **compiler), *flags)


@pytest.mark.parametrize("clang, debug", [("clang-19", "-gline-tables-only"), ("clang-22", "-g"), ("clang-23", "-g1")])
def test_fix_removes_exactly_the_blamed_qualifiers(clang, debug):
    source = "\ufeff" + SIGNATURES.replace("\n", "\r\n")
    fixed = source.replace("/*!*/__restrict__ ", "/*!*/")
    done = check(source, "--fix", clang=clang, debug=debug)
    assert (done.returncode, done.stderr.count("irscan: removed")) == (1, 3), done.stderr
    assert done.stdout.count("error: `__restrict__` parameter `lds` of") == 3
    assert Path("k.hip").read_bytes() == fixed.encode()
    assert check(fixed, clang=clang, debug=debug).returncode == 0


def test_a_long_signature_with_aliases_is_fixed_from_line_tables():
    inputs = "".join(f"const float* __restrict__ in{number}, " for number in range(12))
    source = f"""#include "gpu.h"
    enum Mode {{ lower }};
    using Index = int;
    __device__ float mirror(Index n, {inputs}float* /*!*/__restrict__ slots, int* __restrict__ y, Mode m) {{
        slots[threadIdx.x] = in0[n];
        __syncthreads();
        return slots[63 - threadIdx.x];
    }}
    __global__ void BLOCK(64) kernel(const float* in, float* out) {{
        __shared__ float slots[64];
        out[threadIdx.x] = mirror(threadIdx.x, {"in, " * 12}slots, nullptr, lower);
    }}
    """
    assert "parameter `slots` of `mirror`" in check(source, "--fix").stdout
    assert Path("k.hip").read_text() == source.replace("/*!*/__restrict__ ", "/*!*/")


def test_a_long_kernel_signature_with_structs_is_fixed_from_line_tables():
    inputs = "".join(f"const T* __restrict__ in{number}, " for number in range(12))
    source = f"""#include "gpu.h"
    struct Pair {{ float a; int b; }};
    template <typename T, typename U>
    __global__ void BLOCK(64) kernel(U first, {inputs}T* /*!*/__restrict__ slots, T* __restrict__ out, U last) {{
        slots[blockIdx.x * 64 + threadIdx.x] = in0[threadIdx.x];
        __syncthreads();
        out[blockIdx.x * 64 + threadIdx.x] = slots[blockIdx.x * 64 + 63 - threadIdx.x];
    }}
    template __global__ void kernel(Pair, {"const float*, " * 12}float*, float*, Pair);
    """
    assert "parameter `slots` of `kernel`" in check(source, "--fix").stdout
    assert Path("k.hip").read_text() == source.replace("/*!*/__restrict__ ", "/*!*/")


@pytest.mark.parametrize("clang", ["clang-19", "clang-22"])
def test_lambda_arguments_and_long_names_are_fixed_from_line_tables(clang):
    source = """#include "gpu.h"
    namespace a_library_with_a_long_name::device_kernels::hip_backend::iterative_solvers {
    struct Team { unsigned me; };
    template <class Load, class Who, class T, class Op>
    __device__ T fold(Load load, const Who& __restrict__ team,
                      T* /*!*/__restrict__ cells, const T* __restrict__ in, Op op) {
        cells[team.me] = load(in);
        __syncthreads();
        return op(cells[team.me], cells[255 - team.me]);
    }
    template <class T> __global__ void BLOCK(256) kernel(const T* in, T* out, int n, T scale) {
        __shared__ T cells[256];
        auto load = [n, scale](const T* from) { return from[n] * scale; };
        out[threadIdx.x] = fold(load, Team{threadIdx.x}, cells, in, [](const T& a, const T& b) { return a + b; });
    }
    template __global__ void kernel(const float*, float*, int, float);
    }
    """
    assert "parameter `cells` of" in check(source, "--fix", clang=clang).stdout
    assert Path("k.hip").read_text() == source.replace("/*!*/__restrict__ ", "/*!*/")


@pytest.mark.parametrize("case", ["restrict_member_param", "restrict_storage_ref", "restrict_template_scan"])
def test_names_from_the_source_are_those_of_full_debug_info_unless_it_has_changed(case):
    def described(done):
        return [(f["message"], f["remedy"], f["subject"]) for f in json.loads(done.stdout)["findings"]]

    source = (CASES / f"{case}.bad.hip").read_text()
    named = described(check(source, "--format=json", debug="-g"))
    assert described(check(source, "--format=json")) == named
    Path("k.hip").write_text(source + "\n")
    assert re.search(r"parameter \d of", run_cli("check", "k.bc").stdout)


def test_fixing_the_sample_gives_its_twin_and_only_once(project):
    shutil.copytree(SAMPLES, project / "samples")
    diff = run_cli("check", "--diff", "samples/ir/reduce_hipcc.bc").stdout.splitlines()
    assert [line for line in diff if line[0] in "+-"] == [
        "--- a/samples/reduce.hip",
        "+++ b/samples/reduce.hip",
        "-__device__ T block_sum(T* __restrict__ partials, T value) {",
        "+__device__ T block_sum(T* partials, T value) {",
    ]
    run_cli("check", "--fix", "samples/ir/reduce.bc")
    assert "the source has changed" in run_cli("check", "--fix", "samples/ir/reduce.bc").stderr
    assert Path("samples/reduce.hip").read_bytes() == (SAMPLES / "reduce_fixed.hip").read_bytes()


def test_a_macro_is_refused():
    source = "#define RESTRICT __restrict__\n" + TREE_SUM.replace("float* __restrict__", "float* RESTRICT")
    assert "cannot fix tree_sum: the qualifier comes from a macro" in check(source, "--fix").stderr
    assert Path("k.hip").read_text() == source


def test_a_comment_lets_the_gate_pass():
    done = check(TREE_SUM.replace("__device__", "// irscan: ignore[noalias-lds] pinned compiler\n__device__"))
    assert done.returncode == 0
    assert "comments suppress 1 finding (1 noalias-lds)" in done.stdout


def test_configured_severities_decide_the_gate():
    Path("pyproject.toml").write_text('[tool.irscan.severities]\nnoalias-lds = "warning"')
    assert [run_cli("check", SAMPLES / "ir/reduce.bc", *f).returncode for f in ([], ["--fail-on=warning"])] == [0, 1]


@pytest.mark.parametrize("case", ["restrict_template_scan", "race_tree_step", "divergent_trip_count", "bounds_halo"])
def test_a_baseline_survives_moved_lines_and_another_compiler_then_goes_stale(case):
    bad, fixed = ((CASES / f"{case}.{label}.hip").read_text() for label in ("bad", "ok"))
    check(bad, "--write-baseline", "old.json", clang="clang-19")
    assert json.loads(Path("old.json").read_text())["entries"]
    gate = ("--baseline", "old.json", "--fail-on", "warning")
    moved = check("\n\n\n" + bad.replace("    ", "\t"), *gate, clang="clang-23")
    assert (moved.returncode, "stale" in moved.stdout) == (0, False), moved.stdout
    assert "notice: stale: " in check(fixed, *gate).stdout


def test_a_baseline_carries_over_between_hipcc_and_clang_with_full_debug_info(project):
    shutil.copytree(SAMPLES, project / "samples")
    run_cli("check", "samples/ir/reduce_hipcc.bc", "--write-baseline", "old.json")
    assert run_cli("check", "samples/ir/reduce.bc", "--baseline", "old.json").returncode == 0
    assert run_cli("check", "samples/ir/pivot.ll", "--baseline", "old.json").returncode == 1


def test_require_cleared_ratchets_and_merge_agrees():
    kernel = """__global__ void BLOCK(64) NAME(const int* to, float* out) {
        __shared__ float cells[64];
        cells[threadIdx.x] = 0;
        __syncthreads();
        out[threadIdx.x] = cells[to[threadIdx.x]];
        __syncthreads();
        cells[to[64 + threadIdx.x]] = 1;
    }
    """
    old = '#include "gpu.h"\n' + kernel.replace("NAME", "old")
    Path("irscan.toml").write_text("require-cleared = true")
    assert [check(old, *flags).returncode for flags in ([], ["--write-baseline", "b.json"])] == [1, 0]
    flags = ("--baseline", "b.json", "--format", "json", "-o", "part.json")
    assert check(old + kernel.replace("NAME", "added"), *flags).returncode == 1
    merged = run_cli("merge", "part.json", "--baseline", "b.json")
    assert (merged.returncode, re.findall(r"kernel `(\w+)` is not cleared", merged.stdout)) == (1, ["added"])


def test_the_manuals_configuration_is_valid(project):
    [example] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "adoption.md").read_text(), re.S)
    Path("irscan.toml").write_text(example)
    assert load_config(None, project).fail_on == "warning"
