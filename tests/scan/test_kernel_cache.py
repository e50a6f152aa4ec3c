"""A report that is made from cached kernels is the cold one, byte for byte, and an edit costs only what it reaches."""

import json
import random
from dataclasses import replace

import pytest
from toolbox import compile_hip

import irscan.scan.module
from irscan.core.cache import Cache
from irscan.core.findings import Location
from irscan.core.launches import KernelLaunch, Span
from irscan.core.options import ScanOptions
from irscan.core.serialization import to_json
from irscan.llvm.reader import read_ir
from irscan.scan.module import scan_module

HELPERS = """struct Pair { float first, second; };
__device__ float broadcast(float* __restrict__ slot, float value) {
    if (threadIdx.x == 0) *slot = value;
    __syncthreads();
    return *slot;
}
__device__ float peek(const float* __restrict__ table, int at) { return table[at]; }"""
KERNELS = {
    "clean": """__global__ void BLOCK(256) clean(float* out) {
    __shared__ float tile[256];
    tile[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = peek(tile, 255 - threadIdx.x);
}""",
    "racy": """__global__ void BLOCK(256) racy(Pair* out) {
    __shared__ Pair tile[256];
    tile[threadIdx.x] = out[threadIdx.x];
    out[threadIdx.x].first = tile[255 - threadIdx.x].second;
}""",
    "promise": """__global__ void BLOCK(256) promise(float* out) {
    __shared__ float slot;
    out[threadIdx.x] = broadcast(&slot, out[255]);
}""",
    "banks": """__global__ void BLOCK(256) banks(float* out) {
    __shared__ float tile[256][32];
    tile[threadIdx.x][0] = out[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[255 - threadIdx.x][0];
}""",
    "unsure": """__global__ void BLOCK(256) unsure(float* out, const int* at) {
    __shared__ float tile[256];
    tile[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = tile[at[threadIdx.x + 255]];
}""",
}
SOURCE = "\n".join(['#include "gpu.h"', HELPERS, *KERNELS.values()])
NEWCOMER = """struct Other# { char pad[#]; float x; };
__global__ void BLOCK(64) new#(Other#* o, const char** s) { [&] { o->x = __builtin_sqrtf(o->x); *s = "text #"; }(); }"""


@pytest.fixture
def judged(monkeypatch):
    """The names of the kernels that are judged, as opposed to taken from the cache."""
    names, judge = [], irscan.scan.module.judge_kernel

    def spy(facts, rules):
        names.append(facts.places.definition.function)
        return judge(facts, rules)

    monkeypatch.setattr(irscan.scan.module, "judge_kernel", spy)
    return names


@pytest.fixture
def rescan(tmp_path, judged):
    """Scans with the cache, holds the report against a cold one, and gives the kernels that had to be judged."""

    def run(source, launches=(), options=None, **compiling):
        text = read_ir(compile_hip(source, tmp_path / "k.bc", **compiling).read_bytes())
        cold = scan_module(text, "k", options or ScanOptions(), launches)
        judged.clear()
        warm = scan_module(text, "k", options or ScanOptions(), launches, Cache(tmp_path / "cache"))
        assert json.dumps(to_json(warm)) == json.dumps(to_json(cold))
        return set(judged)

    return run


def edited(source, rng, step):
    lines = source.split("\n")
    at = rng.randrange(1, len(lines))
    match rng.choice(["blank", "blank", "indent", "join", "constant", "rename", "newcomer", "barrier"]):
        case "blank":
            lines[at:at] = [""] * rng.randrange(1, 4)
        case "indent":
            lines[at] = "  " + lines[at]
        case "join":
            lines[at : at + 2] = [" ".join(lines[at : at + 2])]
        case "constant":
            lines[at:] = "\n".join(lines[at:]).replace("255", "127", 1).split("\n")
        case "rename":
            return source.replace("slot", f"slot{step}")
        case "newcomer":
            lines.insert(1, NEWCOMER.replace("#", str(step + 1)))
        case "barrier":
            lines[at:] = "\n".join(lines[at:]).replace("__syncthreads();", "", 1).split("\n")
    return "\n".join(lines)


@pytest.mark.parametrize(("seed", "debug"), [(0, "-gline-tables-only"), (1, "-g"), (2, None)])
def test_random_edits_give_the_cold_report(rescan, seed, debug):
    rng, source = random.Random(seed), SOURCE
    assert rescan(source, debug=debug) == set(KERNELS)
    spared = 0
    for step in range(6):
        source = edited(source, rng, step)
        spared += len(set(KERNELS) - rescan(source, debug=debug))
    assert spared >= 12


def test_an_edit_costs_the_kernels_that_it_reaches(rescan):
    rescan(SOURCE)
    assert rescan(SOURCE) == set()
    assert rescan(SOURCE.replace("return table[at]", "return table[at / 2]")) == {"clean"}
    moved = SOURCE.replace("struct Pair", NEWCOMER.replace("#", "3") + "\nstruct Pair")
    # A verdict whose words name a line is made again.
    assert rescan(moved) - {"racy", "promise"} == {"new3"}


def test_another_target_costs_the_kernels_for_which_it_differs(rescan):
    rescan(SOURCE, arch="gfx906")
    assert rescan(SOURCE, arch="gfx908") == set()
    # From here on, a barrier no longer waits for memory.
    assert rescan(SOURCE, arch="gfx90a") == set(KERNELS) - {"racy"}
    assert rescan(SOURCE, arch="gfx942") == set()
    assert rescan(SOURCE, arch="gfx1100") == set(KERNELS)


def test_a_conflict_that_depends_on_the_lane_groups_is_judged_again(rescan):
    source = (
        SOURCE
        + """
    typedef float quad __attribute__((ext_vector_type(4)));
    __global__ void BLOCK(64) wide(quad* out) {
        __shared__ quad tile[128];
        tile[threadIdx.x] = tile[threadIdx.x + 64] = out[threadIdx.x];
        __syncthreads();
        out[threadIdx.x] = tile[threadIdx.x + threadIdx.x / 16 * 4];
    }"""
    )
    rescan(source, arch="gfx90a")
    assert rescan(source, arch="gfx942") == {"wide"}
    assert rescan(source, arch="gfx90a") == set()


def test_launches_and_options_are_in_the_key_but_the_line_of_a_launch_is_not(rescan):
    source = SOURCE.replace("BLOCK(256) racy", "racy")
    one = Span.exactly(1)
    launch = KernelLaunch("_Z4racyP4Pair", (Span.exactly(256), one, one), location=Location("k.hip", 90, 3, "main"))
    rescan(source, [launch])
    assert rescan(source, [replace(launch, location=Location("k.hip", 95, 3, "main"))]) == set()
    assert rescan(source, [replace(launch, block=(one, one, one))]) == {"racy"}
    assert rescan(source, [launch], ScanOptions(effort=50)) == set(KERNELS)


@pytest.mark.parametrize("name", ["%struct.Pair", "%Pair", "%0"])
def test_the_layout_of_a_type_is_in_the_key_whatever_its_name(tmp_path, judged, name):
    text = f"""target triple = "amdgcn-amd-amdhsa"
    {name} = type {{ FIRST, i32 }}
    define amdgpu_kernel void @kernel(ptr %out) {{
      %second = getelementptr {name}, ptr %out, i32 0, i32 1
      store i32 0, ptr %second
      ret void
    }}"""
    for first in ("i32", "i64", "i32"):
        scan_module(read_ir(text.replace("FIRST", first).encode()), "k", ScanOptions(), (), Cache(tmp_path))
    assert len(judged) == 2


def test_the_numbers_of_a_type_are_not_in_the_key(tmp_path, judged):
    text = """target triple = "amdgcn-amd-amdhsa"
    NAME = type { i32, i32 }
    define amdgpu_kernel void @kernel(ptr %out) {
      %second = getelementptr NAME, ptr %out, i32 0, i32 1
      store i32 0, ptr %second
      ret void
    }"""
    for name in ("%class.anon", "%class.anon.1", "%class.anon.1.7"):
        scan_module(read_ir(text.replace("NAME", name).encode()), "k", ScanOptions(), (), Cache(tmp_path))
    assert len(judged) == 1
