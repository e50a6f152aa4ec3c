"""`diff` and `verify` on what real compilers make of the labelled kernels, and of harder shapes."""

import pytest
from miscompiled import KERNELS, VERSIONS, command, expected_rules, run_json, script, source_of
from toolbox import compile_hip, require, run_cli

from irscan.core.cache import Cache
from irscan.core.names import bare_name
from irscan.inputs.command import CompileCommand
from irscan.miscompile.diff import diff_files
from irscan.miscompile.session import Settings, open_session
from irscan.miscompile.verify import verify


@pytest.fixture(scope="module")
def session():
    with open_session(Settings()) as opened:
        yield opened


def build_both(source, folder, clang="clang-23", **options):
    stages = ("frontend", "optimized")
    return [compile_hip(source, folder / f"{stage}.bc", clang=clang, stage=stage, **options) for stage in stages]


def errors(report):
    return {finding.rule for finding in report.findings if finding.severity == "error"}


def assert_all_decided(report):
    assert [(result.status, result.undecided) for result in report.inputs] == [("ok", [])]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_labels(session, tmp_path, kernel, version):
    for extra, expected in (([], expected_rules(kernel, version)), (["-DRESTRICT="], set())):
        compared = diff_files(session, *build_both(source_of(kernel), tmp_path, f"clang-{version}", extra=extra))
        verified = verify(session, CompileCommand.parse(command(version, kernel, *extra), tmp_path))
        assert errors(compared) == errors(verified) == expected
        is_left_alone = not extra and not expected and expected_rules(kernel, 23)
        notes = [finding.rule for finding in verified.findings if finding.severity == "note"]
        assert notes == (["noalias-lds"] if is_left_alone else [])
        assert_all_decided(compared)
        assert_all_decided(verified)


@pytest.mark.parametrize(
    ("kernel", "line", "related"),
    [("stale_broadcast", 17, [15, 16, 12]), ("lost_scan_steps", 19, [20, 17]), ("hoisted_poll", 22, [20, 21, 22])],
)
def test_findings_name_both_ends_and_the_barrier(session, tmp_path, kernel, line, related):
    (finding,) = verify(session, CompileCommand.parse(command(23, kernel), tmp_path)).findings
    assert (finding.location.file, finding.location.line) == (str(source_of(kernel)), line)
    assert [each.location.line for each in finding.related] == related
    assert len(finding.kernels) == 2
    assert finding.remedy.startswith("remove `__restrict__` from parameter `")
    assert finding.details["reader"]["thread"] != finding.details["writer"]["thread"]
    assert any(row["before"] != row["after"] for row in finding.details["phases"])


SHAPES = """
#include "gpu.h"
#define KERNEL extern "C" __global__ BLOCK(64) void
#define INLINED __device__ __forceinline__
#define T threadIdx.x
typedef float Four __attribute__((ext_vector_type(4)));
struct Arguments { float alpha; float* scratch; int rounds; float* out; };

template <class V> INLINED V publish(V* __restrict__ slot, V v) {
    const V before = *slot;
    __syncthreads();
    if (T == 0) *slot = v;
    __syncthreads();
    return before + *slot;
}
KERNEL bad_vector(Four* io, unsigned at) {
    __shared__ Four s[8];
    s[T & 7] = io[T & 7];
    __syncthreads();
    io[T] = publish(s + (at & 7), io[T + 64]);
}
KERNEL bad_dynamic_lds(float* io, unsigned at) {
    extern __shared__ float d[];
    d[T] = io[T];
    __syncthreads();
    io[T] = publish(d + (at & 7), io[T + 64]);
}
KERNEL bad_global_memory(float* __restrict__ slots, float* out) {
    const float before = slots[0];
    __syncthreads();
    if (T == 0) slots[0] = out[64];
    __syncthreads();
    out[T] = before + slots[0];
}
KERNEL bad_behind_a_struct(Arguments a) {
    if (a.alpha == 0 || a.scratch == nullptr) return;
    for (int i = 0; i < a.rounds; ++i) a.out[T] += publish(a.scratch + i, a.out[T + 64]);
}
KERNEL bad_for_one_size(float* io, int n, unsigned at) {
    __shared__ float s[64];
    s[T] = io[T];
    __syncthreads();
    if (n == 4711 && blockIdx.x == 9) io[T] = publish(s + (at & 7), io[T + 64]);
}
INLINED int scatter(int* __restrict__ s, int to) {
    int* mine = s + to;
    *mine = T + 1;
    __syncthreads();
    const int got = mine[1];
    __syncthreads();
    *mine = got;
    return got;
}
KERNEL bad_address_from_data(int* io, unsigned at) {
    __shared__ int s[72];
    io[T] = scatter(s + (at & 7), (T + io[64]) & 63);
    __syncthreads();
    io[T + 128] = s[T];
}
INLINED void spin(int* __restrict__ done, int* io) {
    const int first = *done;
    __syncthreads();
    if (T == 0) *done = first + 1;
    __syncthreads();
    if (*done != first) { __syncthreads(); io[T] = 1; }
}
KERNEL bad_steering_a_barrier(int* io, unsigned at) {
    __shared__ int s[64];
    s[T] = io[T];
    __syncthreads();
    spin(s + (at & 7), io);
}

INLINED float reread(const float* __restrict__ s) { const float a = s[T ^ 1]; __syncthreads(); return a * s[T ^ 1]; }
KERNEL ok_unchanged_between(float* io, unsigned at) {
    __shared__ float s[72];
    s[T] = io[T];
    __syncthreads();
    io[T] = reread(s + (at & 7));
}
KERNEL ok_merged(float* io) {
    __shared__ __attribute__((aligned(16))) _Float16 s[256];
    for (int i = 0; i < 4; ++i) s[4 * T + i] = io[T] + i;
    __syncthreads();
    for (int i = 0; i < 4; ++i) ((_Float16*)io)[4 * T + i] = s[4 * (T ^ 1) + i];
}
KERNEL ok_load_sunk_or_narrowed(long* io) {
    __shared__ long s[64];
    s[T] = io[T];
    __syncthreads();
    if (T == 0) for (int i = 0; i < 64; ++i) s[i] = io[i + 64];
    __syncthreads();
    const long mine = s[T], other = s[T ^ 1];
    if (T < 8) io[T] = mine; else io[T] = (char)other;
}
KERNEL ok_value_never_used(float* io) {
    __shared__ int s[64];
    s[T] = io[T];
    __syncthreads();
    s[T ^ 1] = io[T + 64];
    __syncthreads();
    int best = 0;
    if (s[T] > best) best = s[T];
    io[T] = (s[T] & 0) + s[(T + 2) & 63];
}
KERNEL ok_one_constant(int* io) {
    __shared__ int five;
    if (T == 0) five = 5;
    __syncthreads();
    if (T == 1) five = 5;
    __syncthreads();
    io[T] = five;
}
KERNEL ok_written_back(float* io) {
    __shared__ float s[64];
    s[T] = __builtin_sqrtf(io[T]);
    __syncthreads();
    s[T] = s[T];
    __syncthreads();
    io[T] = s[T ^ 1];
}
KERNEL open_behind_an_atomic(int* io) {
    __shared__ int s[64];
    s[atomicAdd(io, 1) & 63] = T;
    __syncthreads();
    io[T + 1] = s[T];
}
"""


def test_harder_shapes(session, tmp_path):
    compared = diff_files(session, *build_both(SHAPES, tmp_path))
    verified = verify(session, CompileCommand.parse(command(23, tmp_path / "frontend.hip"), tmp_path), notes=False)
    bad = {word.partition("(")[0] for word in SHAPES.split() if word.startswith("bad_")}
    for report in (compared, verified):
        assert {kernel for finding in report.findings for kernel in finding.kernels} == bad
    assert {kernel for each in compared.inputs[0].undecided for kernel in each.kernels} - bad == {
        "open_behind_an_atomic"
    }
    assert not diff_files(session, *build_both(SHAPES, tmp_path, "clang-22")).findings


def test_a_good_build_can_stand_in_for_the_front_end(tmp_path):
    good, bad = (
        compile_hip(source_of("lost_scan_steps"), tmp_path / name, clang=clang, stage="optimized", debug=None)
        for name, clang in (("gut é.ll", "clang-22"), ("bad.bc", "clang-23"))
    )
    code, report = run_json("diff", good, bad)
    assert (code, [each["rule"] for each in report["findings"]]) == (1, ["store-dropped"])
    assert run_cli("diff", good, bad, "--ignore", "store-dropped").returncode == 0


def test_a_kernel_without_a_match_is_undecided(session, tmp_path):
    kernel = '#include "gpu.h"\n__global__ void same() {}\n__global__ void NAME() {}\n'
    before, after = (
        compile_hip(kernel, tmp_path / f"{name}.bc", extra=[f"-DNAME={name}"]) for name in ("old", "young")
    )
    (result,) = diff_files(session, before, after).inputs
    assert (result.status, result.kernels, result.kernels_skipped) == ("incomplete", 3, 2)
    assert [bare_name(each.kernels[0]) for each in result.undecided] == ["old", "young"]


def test_diff_refuses_what_it_cannot_compare(session, tmp_path):
    before, after = build_both(source_of("stale_broadcast"), tmp_path)
    other = compile_hip(source_of("fair_reuse"), tmp_path / "other.bc", stage="optimized")
    (tmp_path / "cut.bc").write_bytes(after.read_bytes()[:200])
    for files, cause in (
        ((after, before), "give the front-end IR first"),
        ((before, other), "no kernel has the same name"),
        ((before, tmp_path / "absent.bc"), "cannot be read"),
        ((tmp_path / "cut.bc", after), "truncated"),
    ):
        (result,) = diff_files(session, *files).inputs
        assert result.status == "error" and cause in result.error


def test_verify_leaves_the_folder_as_it_was(project):
    (project / "k é.hip").write_bytes(source_of("stale_broadcast").read_bytes().replace(b"\n", b"\r\n"))
    (project / "k.o").write_text("precious")
    extra = ["--offload-arch=gfx1100", "-MD", "-save-temps", "-o", "k.o"]
    code, report = run_json("verify", "--", "ccache", *command(23, project / "k é.hip", *extra))
    assert (code, [each["location"]["line"] for each in report["findings"]]) == (1, [17])
    assert [each["targets"] for each in report["inputs"]] == [["gfx1100"], ["gfx942"]]
    assert sorted(path.name for path in project.iterdir()) == [".git", "k é.hip", "k.o"]
    assert (project / "k.o").read_text() == "precious"


def test_verify_takes_hipcc_cuda_and_opencl(session, tmp_path):
    (tmp_path / "k.cl").write_text("""
        float publish(local float* restrict slot, float v) {
            float before = *slot;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) *slot = v;
            barrier(CLK_LOCAL_MEM_FENCE);
            return before + *slot;
        }
        kernel void k(global float* io, local float* s) { io[get_local_id(0)] = publish(s, io[300]); }""")
    (tmp_path / "k.cu").write_text("""
        __attribute__((global)) void k(float* __restrict__ slot, float* out) {
            float before = *slot;
            __syncthreads();
            if (__nvvm_read_ptx_sreg_tid_x() == 0) *slot = out[300];
            __syncthreads();
            out[__nvvm_read_ptx_sreg_tid_x()] = before + *slot;
        }""")
    (tmp_path / "k.cpp").write_text("""
        __attribute__((global)) void k(float* __restrict__ slot, float* out) {
            float before = *slot;
            __builtin_amdgcn_s_barrier();
            if (__builtin_amdgcn_workitem_id_x() == 0) *slot = out[300];
            __builtin_amdgcn_s_barrier();
            out[__builtin_amdgcn_workitem_id_x()] = before + *slot;
        }""")
    for words in (
        ["HIP_PLATFORM=amd", require("hipcc"), "--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "-c", "k.cpp"],
        [require("clang-22"), "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2", "-c", "k.cl"],
        [require("clang-19"), "--offload-arch=sm_80", "-nogpulib", "-nogpuinc", "-O2", "-c", "k.cu"],
    ):
        assert errors(verify(session, CompileCommand.parse(list(map(str, words)), tmp_path))) == {"load-forwarded"}


def test_a_failed_compile_shows_the_compilers_message(project):
    (project / "k.hip").write_text("int broken = undeclared_name;\n")
    done = run_cli("verify", "--", *command(22, project / "k.hip"))
    assert done.returncode == 2
    assert "use of undeclared identifier 'undeclared_name'" in done.stdout
    assert "int broken = undeclared_name;" in done.stderr


def test_verify_names_what_is_wrong_with_a_command(project):
    slow = script(project / "clang", "exec sleep 60")
    (project / "host.c").touch()
    for words, cause in (
        ([], "no compile command"),
        (["--", "no-such-clang", "-c", "k.hip"], "no-such-clang, was not found"),
        (["--", require("clang-22"), "-c", "host.c"], "no HIP, CUDA or OpenCL source"),
        (["--timeout", "0.3", "--", slow, "-c", "k.hip"], "--timeout raises the limit"),
        (["--kernel", "nothing*", "--", *command(22, "fair_reuse")], "no kernel matches"),
        (["-o", "k.hip", "--", require("clang-22"), "-c", "k.hip"], "would be overwritten"),
    ):
        done = run_cli("verify", *words)
        assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


LONG_KERNEL = """
#include "gpu.h"
__device__ __forceinline__ float publish(float* __restrict__ slot, float v) {{
    const float before = *slot;
    __syncthreads();
    if (threadIdx.x == 0) *slot = v;
    __syncthreads();
    return before + *slot;
}}
template <int> __global__ void BLOCK(128) late(float* io, int at) {{
    __shared__ float line[128], ring[128];
    const unsigned t = threadIdx.x;
    line[t] = io[t];
    float sum = 0;
    for (int round = 0; {condition}; ++round) {{
        ring[t] = io[t + round] + sum;
        __syncthreads();
        sum += ring[127 - t];
        __syncthreads();
    }}
    io[t] = sum + publish(line + at, io[300]);
}}
template __global__ void late<0>(float*, int);
"""


def verify_long_kernel(session, tmp_path, version, condition, *flags):
    (source := tmp_path / "late.hip").write_text(LONG_KERNEL.format(condition=condition))
    return verify(session, CompileCommand.parse(command(version, source, *flags), tmp_path), notes=False)


@pytest.mark.parametrize(("version", "rounds", "rules"), [(22, 60, set()), (23, 1030, {"load-forwarded"})])
def test_the_replay_goes_on_through_thousands_of_barriers(session, tmp_path, version, rounds, rules):
    report = verify_long_kernel(session, tmp_path, version, f"round < {rounds}")
    assert (errors(report), report.inputs[0].status) == (rules, "ok")


def test_a_promise_that_the_replay_cannot_reach_is_not_passed(session, tmp_path):
    report = verify_long_kernel(session, tmp_path, 23, "round < *(volatile float*)io")
    assert (errors(report), report.inputs[0].status) == (set(), "incomplete")


def test_code_that_the_link_optimizes_again_is_not_passed(session, tmp_path):
    (result,) = verify_long_kernel(session, tmp_path, 22, "round < 2", "-fgpu-rdc").inputs
    assert result.status == "incomplete"
    assert "-fgpu-rdc" in result.gaps[0].cause


def test_a_step_that_changes_no_kernel_is_not_replayed(tmp_path, monkeypatch):
    unit = CompileCommand.parse(command(23, "stale_broadcast"), tmp_path)

    def verified():
        with open_session(Settings(cache=Cache(tmp_path / "cache"))) as opened:
            return verify(opened, unit, notes=False)

    first = verified()
    monkeypatch.setattr("irscan.miscompile.modules.diff_kernel", None)
    assert errors(first) == {"load-forwarded"}
    assert verified() == first
