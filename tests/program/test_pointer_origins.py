"""Where pointers come from, on small IR: exactly in the flat kernel, and from above in triage and the call graph."""

import os
import random
import subprocess

import pytest
from scanning import scan_file
from toolbox import require

from irscan.core.closure import Closure
from irscan.core.options import ScanOptions
from irscan.llvm.reader import read_ir
from irscan.scan.unit import Unit

HEAD = """target datalayout = "e-p:64:64-p3:32:32-p5:32:32-i64:64-A5"
target triple = "amdgcn-amd-amdhsa"
%0 = type { i32, i32 }
@tile = addrspace(3) global [64 x i32] undef
@table = addrspace(4) constant [1 x ptr] [ptr addrspacecast (ptr addrspace(3) @tile to ptr)]
@anchor = addrspace(1) global %0 zeroinitializer
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.amdgcn.s.barrier()
define void @helper(ptr noalias %p) {
  store volatile i32 1, ptr %p
  ret void
}
define void @wrapper(ptr %0) {
  %2 = getelementptr %0, ptr %0, i32 1
  call void @helper(ptr %2)
  ret void
}
define void @put(ptr %holder, ptr %value) {
  store ptr %value, ptr %holder
  ret void
}
"""
KERNEL = """define amdgpu_kernel void @kernel(ptr %global, i1 %flag, i32 %n) {
entry:
  %lds = addrspacecast ptr addrspace(3) @tile to ptr
  store i32 0, ptr %lds
  %stack = alloca [4 x ptr], addrspace(5)
  %slot = addrspacecast ptr addrspace(5) %stack to ptr
  %cell = getelementptr ptr, ptr %slot, i32 %n
  BODY
  call void @wrapper(ptr %p)
  ret void
}"""
WAYS = {
    "offset": ("%p = getelementptr i32, ptr %lds, i32 %n", {"lds"}),
    "global": ("%p = getelementptr i32, ptr %global, i32 %n", {"global"}),
    "stack": ("%p = getelementptr i32, ptr %slot, i32 %n", {"private"}),
    "select": ("%p = select i1 %flag, ptr %lds, ptr %global", {"lds", "global"}),
    "integer": ("%i = ptrtoint ptr %lds to i64\n%j = add i64 %i, 4\n%p = inttoptr i64 %j to ptr", {"lds"}),
    "struct": ("%s = insertvalue {i32, ptr} undef, ptr %lds, 1\n%p = extractvalue {i32, ptr} %s, 1", {"lds"}),
    "stack slot": ("call void @put(ptr %cell, ptr %lds)\n%p = load ptr, ptr %slot", {"lds"}),
    "slot with a global": ("call void @put(ptr %cell, ptr %global)\n%p = load ptr, ptr %slot", {"global"}),
    "copy as an integer": (
        """%other = alloca ptr, addrspace(5)
        store ptr %lds, ptr addrspace(5) %other
        %bits = load i64, ptr addrspace(5) %other
        store i64 %bits, ptr %cell
        %p = load ptr, ptr %slot""",
        {"lds"},
    ),
    "constant table": (
        """%from = addrspacecast ptr addrspace(4) @table to ptr
        call void @llvm.memcpy.p0.p0.i64(ptr %cell, ptr %from, i64 8, i1 false)
        %p = load ptr, ptr %slot""",
        {"lds"},
    ),
}


def unit_of(body):
    return Unit(read_ir((HEAD + KERNEL.replace("BODY", body)).encode()), ScanOptions())


@pytest.mark.parametrize("way", WAYS)
def test_origins_and_triage_follow_the_pointer(way):
    body, spaces = WAYS[way]
    unit = unit_of(body)
    ((kernel, facts),) = unit.facts(unit.module.kernels)
    (marker,) = facts.sites.markers
    assert facts.sites.origins.spaces(marker.operands[0]) == spaces
    suspects = {(function.symbol, index) for function, index in unit.triage.restrict_into_lds(kernel)}
    assert suspects == ({("helper", 0)} if "lds" in spaces else set())


@pytest.mark.parametrize(
    ("body", "effect", "waits"),
    [
        ("call void @llvm.amdgcn.s.barrier()", "barrier", True),
        ('call void asm sideeffect "s_barrier", ""()', "barrier", True),
        ("call void %global()", "unknown", True),
        ("fence release", "fence", False),
    ],
)
def test_the_call_graph_tells_what_may_synchronize(body, effect, waits):
    unit = unit_of(f"{body}\n%p = freeze ptr %lds")
    kernel, put = unit.module.kernels[0], unit.module.functions["put"]
    assert effect in unit.call_graph.effects(kernel) and unit.call_graph.may_wait(kernel) == waits
    assert not unit.call_graph.effects(put)


@pytest.mark.parametrize("seed", range(20))
def test_a_closure_gathers_what_a_search_finds_in_any_order_of_asking(seed):
    rng = random.Random(seed)
    edges = {node: rng.sample(range(12), rng.randrange(3)) for node in range(12)}

    def reached(node):
        found = [node]
        for each in found:
            found += [successor for successor in edges[each] if successor not in found]
        return set(found)

    closure = Closure(lambda node: ([node], edges[node]))
    for node in rng.sample(range(12), 12):
        cycle = {each for each in reached(node) if node in reached(each)}
        assert (closure(node), closure.cycle_of(node)) == (reached(node), cycle if len(cycle) > 1 else set())


def test_the_restrict_rules_alone_find_the_same_with_the_device_library_linked(tmp_path):
    (tmp_path / "k.hip").write_text("""#include <hip/hip_runtime.h>
    __device__ float publish(float* __restrict__ s) { if (!threadIdx.x) *s = 1; __syncthreads(); return *s; }
    __device__ float peek(const float* __restrict__ s) { return s[threadIdx.x]; }
    __device__ float wrapper(float* s) { return publish(s) + peek(s); }
    __global__ void kernel(float* out) { __shared__ float tile[1024]; out[threadIdx.x] = wrapper(tile); }""")
    flags = ["--offload-arch=gfx90a", "-O3", "--cuda-device-only", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]
    command = [require("hipcc"), *flags, "-gline-tables-only", "-c", "k.hip", "-o", "k.bc"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"HIP_PLATFORM": "amd"}, check=True, capture_output=True)
    everything = scan_file(tmp_path / "k.bc").findings
    for rule, function in (("noalias-lds", "publish"), ("restrict-on-lds", "peek")):
        alone = scan_file(tmp_path / "k.bc", select=frozenset([rule])).findings
        assert alone == [each for each in everything if each.rule == rule]
        assert [each.function for each in alone] == [function]
