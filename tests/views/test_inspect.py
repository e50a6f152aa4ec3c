"""`irscan inspect` on IR that compilers produced."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest
from toolbox import CASES, SAMPLES, compile_hip, require, run_cli

from irscan.driver.inspect import inspect_source
from irscan.driver.inspect_worker import Request
from irscan.driver.settings import RunSettings
from irscan.driver.sources import file_sources
from irscan.project.config import Config
from irscan.scan import unit

REDUCE = SAMPLES / "ir" / "reduce.bc"
TRANSPOSE = SAMPLES / "ir" / "transpose_banks.bc"

LIBRARY = """\
#include "gpu.h"
namespace library::tensor_operation {
template <int... Is> struct Sequence {};
struct PassThroughElementwiseOperation {};
using Pass = PassThroughElementwiseOperation;
template <int Tile, typename Order, typename... Operations> struct GridwiseGemmWithShuffle {
    __device__ static void run(float* __restrict__ shared, float* out) {
        shared[threadIdx.x] = out[threadIdx.x];
        __syncthreads();
        out[threadIdx.x] = shared[255 - threadIdx.x];
    }
    static constexpr int kFloats = 256 + Tile;
};
template <typename Gemm, bool HasMainLoop> __global__ void BLOCK(256) kernel_gemm_shuffle_with_a_long_name(float* out) {
    __shared__ float shared[Gemm::kFloats];
    Gemm::run(shared, out);
}
#define GEMM(N) GridwiseGemmWithShuffle<N, Sequence<1, 4, 64, 1, 0, 2, 1, 3>, Pass, Pass, Pass, Pass, Pass>
#define TWO(N) \\
    template __global__ void kernel_gemm_shuffle_with_a_long_name<GEMM(N), true>(float*); \\
    template __global__ void kernel_gemm_shuffle_with_a_long_name<GEMM(N), false>(float*);
#define TWENTY(N) TWO(N##0) TWO(N##1) TWO(N##2) TWO(N##3) TWO(N##4) TWO(N##5) TWO(N##6) TWO(N##7) TWO(N##8) TWO(N##9)
TWENTY(1) TWENTY(2) TWENTY(3) TWENTY(4) TWENTY(5) TWENTY(6) TWENTY(7) TWENTY(8) TWENTY(9) TWENTY(10) TWENTY(11)
TWENTY(12) TWENTY(13) TWENTY(14) TWENTY(15) TWENTY(16) TWENTY(17) TWENTY(18) TWENTY(19) TWENTY(20) TWENTY(2000)
}
"""

VARIED = """\
#include "gpu.h"
__global__ void BLOCK(128) raw(float* out) {
    __shared__ float tile[128];
    tile[threadIdx.x] = out[threadIdx.x];
    asm volatile("s_waitcnt lgkmcnt(0)\\n s_barrier" ::: "memory");
    out[threadIdx.x] = tile[127 - threadIdx.x];
}
__global__ void BLOCK(64) scatter(const int* where, float* out) {
    extern __shared__ float pool[];
    pool[where[threadIdx.x]] = 1;
    __syncthreads();
    out[threadIdx.x] = pool[threadIdx.x];
}
__global__ void no_lds(float* out) { out[threadIdx.x] = 0; }
__device__ void inner(float* __restrict__ part) { part[threadIdx.x] = 0; }
__device__ void outer(float* whole) { inner(whole + 64); }
__global__ void BLOCK(64) nested(float* out) {
    __shared__ float halves[128];
    outer(halves);
    out[threadIdx.x] = halves[64 + threadIdx.x];
}
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compile_hip(LIBRARY, tmp_path_factory.mktemp("library") / "library.bc")


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    return compile_hip(VARIED, tmp_path_factory.mktemp("varied") / "varied.bc")


def text(*args, **options):
    done = run_cli("inspect", *args, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def document(*args):
    return json.loads(text(*args, "--format", "json"))


def refusal(*args):
    done = run_cli("inspect", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr
    return done.stderr


def test_the_overview_names_producer_target_stage_and_each_kernel():
    shown = text(REDUCE)
    assert "gfx942, 65,536 bytes of LDS; front-end IR; 2 kernels" in shown
    assert "clang version 22" in shown
    assert re.search(r"\n1 normalise_rows<float> +<=256 +1,024 +2% +2 +3 \(1\) +256 guess +1E\n", shown)
    assert re.search(r"\n2 normalise_rows<double> +<=256 +2,048 +4% +2 +3 \(1\) +256 guess +1E\n", shown)
    assert "static estimates" in shown
    assert "2 kernels in 1 input: 2 with findings\nblock shapes: 2 guessed" in shown


def test_estimates_count_assembly_barriers_and_dynamic_lds(varied):
    keys = ("block", "lds_bytes", "has_dynamic_lds", "barriers", "noalias_into_lds")
    rows = {row["name"]: tuple(map(row.get, keys)) for row in document(varied)["modules"][0]["kernels"]}
    assert rows == {
        "raw": ("128", 512, False, 1, 0),
        "scatter": ("64", 0, True, 1, 0),
        "no_lds": ("any", 0, False, 0, 0),
        "nested": ("64", 512, False, 0, 1),
    }


def test_optimized_ir_is_called_so(tmp_path):
    shown = text(compile_hip(VARIED, tmp_path / "varied.bc", stage="optimized"))
    assert "; optimized IR;" in shown
    assert "incomplete: " in shown


def test_a_template_library_fits_100_columns_with_every_instance_apart(library):
    lines = text(library, "--no-cache", cwd=library.parent).splitlines()
    assert max(map(len, lines)) <= 100
    instances = [match[1] for line in lines if (match := re.match(r" *\d+ (<.*>) .*\?$", line))]
    assert len(set(instances)) == 420
    assert instances[:2] == ["<.. 10 true>", "<.. 10 false>"]
    assert re.search(r"<\.\. 20009 false> +256 +81,060 +124%", "\n".join(lines))


def test_only_the_chosen_kernel_is_flattened(library, tmp_path, monkeypatch):
    log, flatten = tmp_path / "flattened", unit.flatten_kernels

    def logging_flatten(kernels, *rest):
        with log.open("a") as stream:
            stream.writelines(kernel.symbol + "\n" for kernel in kernels)
        return flatten(kernels, *rest)

    # Workers are forked, so they inherit this.
    monkeypatch.setattr(unit, "flatten_kernels", logging_flatten)
    source = file_sources([str(library)])
    overview = inspect_source(source, RunSettings(), Config(), Request())
    assert len(overview.modules[0].kernels) == 420
    assert not log.exists()
    inspect_source(source, RunSettings(), Config(), Request(kernel="7"))
    assert log.read_text().split() == [overview.modules[0].kernels[6].symbol]


def test_findings_of_a_large_module_come_on_request_and_then_from_the_cache(library, tmp_path):
    flags = ["--cache-dir", tmp_path, "--effort", "0"]

    def first_row(*more):
        [module] = document(library, *flags, *more)["modules"]
        return module["findings_from"], module["kernels"][0]["findings"]

    assert first_row() == ("none", None)
    assert first_row("--check") == ("scan", {"error": 1})
    assert first_row() == ("cache", {"error": 1})


def test_the_overview_counts_findings_as_check_reports_them(tmp_path):
    baseline = tmp_path / "baseline.json"
    assert run_cli("check", REDUCE, "--write-baseline", baseline).returncode == 0
    assert [row["findings"] for row in document(REDUCE, "--baseline", baseline)["modules"][0]["kernels"]] == [{}, {}]


def test_the_lds_map_shows_reuse_between_stages(tmp_path):
    module = compile_hip(CASES / "race_stage_reuse.ok.hip", tmp_path / "reuse.bc")
    [pool] = document(module, "-k", "1")["kernel"]["arrays"]
    assert (pool["name"], pool["size"]) == ("pool", 2048)
    assert [(use["phase"], use["reads"]["ranges"], use["writes"]["ranges"]) for use in pool["phases"]] == [
        (0, [], [[0, 1023]]),
        (1, [[0, 1023]], []),
        (2, [], [[0, 2047]]),
        (3, [[0, 2047]], []),
    ]
    shown = text(module, "-k", "1", "--show", "lds")
    assert re.search(r"phase 1 +r{20}\.{20}  r 0\.\.1023\n +phase 2 +w{40}  w 0\.\.2047", shown)
    assert "Timeline" not in shown


def test_the_timeline_has_fences_waits_and_source_lines(varied):
    raw = text(varied, "-k", "raw")
    assert re.search(r"varied.hip:4 +write tile 0\.\.511 +A1\n +\| tile\[threadIdx.x\] = out\[threadIdx.x\];", raw)
    assert re.search(r"varied.hip:5 +== wait for LDS, barrier\n", raw)
    [first, last] = document(varied, "-k", "scatter")["kernel"]["phases"]
    assert [step["text"] for step in first["end"]] == ["fence release workgroup", "barrier", "fence acquire workgroup"]
    assert (first["global_reads"], last["global_writes"], last["end"]) == (1, 1, [])


def test_buffer_intrinsics_count_as_global_memory_and_constants_do_not(tmp_path):
    source = """#include "gpu.h"
    __attribute__((constant)) int table[64];
    __global__ void BLOCK(64) lookup(int* out) {
        auto buffer = __builtin_amdgcn_make_buffer_rsrc(out, 0, 256, 0);
        __builtin_amdgcn_raw_buffer_store_b32(table[threadIdx.x], buffer, 4 * threadIdx.x, 0, 0);
    }"""
    [phase] = document(compile_hip(source, tmp_path / "lookup.bc"), "-k", "1")["kernel"]["phases"]
    assert (phase["global_reads"], phase["global_writes"]) == (0, 1)


def test_addresses_that_depend_on_data_are_shown_as_unknown(varied):
    shown = text(varied, "-k", "scatter", "--show", "lds", "--access", "A1")
    assert "pool  size set by the launch" in shown
    assert re.search(r"phase 0 +\?{40}  w unknown", shown)
    assert "depend on data" in shown


def test_a_noalias_parameter_comes_with_its_target_and_calls(varied):
    [parameter] = document(varied, "-k", "nested")["kernel"]["noalias"]
    assert (parameter["function"], parameter["parameter"]) == ("inner", "part")
    assert parameter["points_to"] == ["halves + 256 (LDS)"]
    assert [(call["function"], call["line"]) for call in parameter["calls"]] == [("nested", 19), ("outer", 16)]
    assert (parameter["reads"], parameter["writes"]) == (0, 1)


def test_the_ir_is_annotated_and_can_be_cut_to_memory_and_synchronization():
    whole, memory = (text(REDUCE, "-k", "1", "--show", view) for view in ("ir", "memory"))
    for shown in (whole, memory):
        assert re.search(
            r"store float .*\n +; reduce.hip:10 A1: write scratch 0..1023, phase 0, through noalias", shown
        )
        assert re.search(r"@llvm.amdgcn.s.barrier\(\)\n +; reduce.hip:15 barrier, phase 1..8\n", shown)
    assert " = fadd " in whole
    assert " = fadd " not in memory
    assert set(re.findall(r"label %(\S+?)\b", whole)) <= set(re.findall(r"\n(\w+):", whole))


def test_one_access_has_its_addresses_banks_and_padding():
    shown = document(TRANSPOSE, "-k", "transpose", "--access", "transpose_banks.hip:17")
    [lanes], [finding] = shown["kernel"]["lanes"], shown["report"]["findings"]
    assert lanes["offsets"] == [t % 32 * 128 + t // 32 * 4 for t in range(256)]
    assert lanes["first_banks"] == [t // 32 for t in range(256)]
    assert lanes["groups"][1] == list(range(32, 64))
    assert lanes["banks"]["loads"][1] == [0, 32] + [0] * 30
    assert lanes["padded"]["loads"] == [[1] * 32] * 8
    assert lanes["banks"]["degree"] == finding["details"]["degree"]
    assert lanes["padding"] | {"degree": lanes["padded"]["degree"]} == finding["details"]["padding"]


def test_a_phase_picks_one_run_of_an_access_in_a_loop():
    shown = text(REDUCE, "-k", "1", "--access", "A2@4")
    assert re.search(r"0\.\.15 +64 +68 +72 .* 124\n +16\.\.255( +-){16}\n", shown)
    assert "no conflict" in shown


def test_the_graph_marks_the_path_of_a_finding(tmp_path):
    module = compile_hip(CASES / "unbalanced_zero_trips.bad.hip", tmp_path / "zero.bc", arch="gfx1250")
    kernel = document(module, "-k", "1")["kernel"]
    [mark], nodes, edges = kernel["marks"], kernel["graph"]["nodes"], kernel["graph"]["edges"]
    node, row = mark["rows"][0]
    assert nodes[node]["rows"][row]["text"] == "barrier signal cluster"
    visited = [row["text"] for edge in mark["edges"] for row in nodes[edges[edge]["target"]]["rows"]]
    assert visited == ["barrier signal cluster", "branch", "return"]

    dot = text(module, "-k", "1", "--format", "dot")
    assert dot.startswith("digraph kernel {")
    assert "barrier wait cluster" in dot
    drawn = re.findall(r"n(\d+) -> n(\d+) \[.*?(penwidth)?=?2?\];", dot)
    assert [(int(a), int(b), bool(red)) for a, b, red in drawn] == [
        (edge["source"], edge["target"], number in mark["edges"]) for number, edge in enumerate(edges)
    ]


def test_a_race_round_a_loop_is_drawn_along_the_back_edge():
    kernel = document(SAMPLES / "ir" / "matmul_race.bc", "-k", "1")["kernel"]
    mark, edges = kernel["marks"][0], kernel["graph"]["edges"]
    barrier = next(n for n, node in enumerate(kernel["graph"]["nodes"]) if "barrier" in str(node["rows"]))
    assert mark["route"] == "between"
    assert any(edges[number]["target"] < barrier < edges[number]["source"] for number in mark["edges"])
    assert all(edges[number]["source"] != barrier for number in mark["edges"])


def test_kernels_are_numbered_through_the_modules_of_a_bundle(tmp_path):
    require("clang-offload-bundler-22")
    bundle = compile_hip(VARIED, tmp_path / "both.bc", extra=["--offload-arch=gfx1100", "--gpu-bundle-output"])
    modules = document(bundle)["modules"]
    assert sorted(module["target"] for module in modules) == ["gfx1100", "gfx942"]
    assert [row["number"] for module in modules for row in module["kernels"]] == list(range(1, 9))
    assert document(bundle, "-k", "6")["kernel"]["target"] == modules[1]["target"]
    assert "2 kernels match (2, 6)" in text(bundle, "-k", "scatter")
    assert document(bundle, "-k", "scatter", "--arch", "gfx1100")["kernel"]["wave"] == 32


def test_standard_input_and_ir_without_line_tables(tmp_path):
    module = compile_hip(VARIED, tmp_path / "bare.ll", debug="")
    shown = text("-", "-k", "raw", input=module.read_text())
    assert re.search(r"raw +== wait for LDS, barrier", shown)


def test_markup_in_names_and_source_stays_text_on_a_terminal(tmp_path):
    source = VARIED.replace("out[threadIdx.x];\n    asm", "out[threadIdx.x]; // [bold]<script>\x1b[2J\n    asm")
    module = compile_hip(source, tmp_path / "[red]é.ll")
    module.write_text(module.read_text().replace("@_Z3rawPf", '@"[bold]<script>[/x]"'))
    for flags, expected in (([], "1 [bold]<script>[/x]"), (["-k", "1"], "// [bold]<script>\\x1b[2J")):
        master, terminal = pty.openpty()
        command = [sys.executable, "-m", "irscan", "inspect", module.name, *flags]
        subprocess.run(command, stdout=terminal, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, check=True)
        os.close(terminal)
        written = read_to_the_end(master)
        assert "\x1b[1m" in written
        assert "\x1b[2J" not in written
        plain = re.sub(r"\x1b\[[\d;]*m", "", written)
        assert expected in plain
        assert "[red]é.ll" in plain
    assert "&lt;script&gt;" in text(module, "-k", "1", "--format", "dot")


def read_to_the_end(master):
    chunks = []
    try:
        while chunk := os.read(master, 1 << 16):
            chunks.append(chunk)
    except OSError:
        pass
    os.close(master)
    return b"".join(chunks).decode()


@pytest.mark.parametrize(
    "flags, message",
    [
        (["-k", "normalize"], "reduce.bc: no kernel matches 'normalize'; the nearest are:\n     1  normalise_rows"),
        (["-k", "1", "--access", "99"], "no LDS access matches '99'; the kernel has A1 to A5, at reduce.hip:10,"),
        (["-k", "1", "--access", "A1@3"], "only in phase 0"),
        (["-k", "1", "--access", "tile"], "expected A3"),
        (["-k", "1", "--show", "timelin"], "did you mean 'timeline'?"),
        (["--format", "dot"], "pick it with --kernel"),
        (["--arch", "gfx1100"], "only for gfx942"),
        (["-o", REDUCE], "would be overwritten"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(flags, message):
    assert message in refusal(REDUCE, *flags)


def test_bad_input_names_the_file(tmp_path):
    (tmp_path / "cut.bc").write_bytes(REDUCE.read_bytes()[:900])
    for path in (tmp_path / "cut.bc", tmp_path / "absent.bc", tmp_path, SAMPLES / "reduce.hip"):
        assert f"irscan: error: {path}: " in refusal(path)
