"""Inline assembly is read as the assemblers read it."""

import random
import re
import subprocess

import pytest
from toolbox import CASES, require

from irscan.patterns.library import load_patterns
from irscan.patterns.model import Operand
from irscan.patterns.parser import parse_patterns
from irscan.patterns.statements import DIALECTS, statements
from irscan.patterns.target import Target

BUILT_IN = load_patterns()


def target(arch, own_lines=""):
    patterns = load_patterns()
    patterns.meanings += parse_patterns(f"irscan-patterns 1\n{own_lines}", "own").meanings
    return Target(patterns, "nvptx" if arch.startswith("sm_") else "amdgpu", arch)


def names(text, arch="gfx942", own_lines=""):
    return [effect.name for effect in target(arch, own_lines).effects_of_assembly(text, 0)]


@pytest.mark.parametrize(
    ("family", "text", "expected"),
    [
        ("amdgpu", "S_NOP  0 ; s_barrier\r\n\ts_barrier // s_nop 1", ["s_nop 0", "s_barrier"]),
        ("amdgpu", "/* s_barrier\n s_nop 0 */ again${:uid}: s_sleep ${0:n}\n# s_nop 2", ["s_sleep $0"]),
        ("amdgpu", "ds_read_b32 $0 , $1 offset: $2 * 4", ["ds_read_b32 $0,$1 offset:$2*4"]),
        ("amdgpu", "s_waitcnt vmcnt ( 1 ) & lgkmcnt(0)", ["s_waitcnt vmcnt(1)", "s_waitcnt lgkmcnt(0)"]),
        ("nvptx", "{\n .reg .pred p;\n WAIT:\n bar.sync\n 0; // exit;\n }", [".reg .pred p", "bar.sync 0"]),
        ("nvptx", "ld.shared::cta.v2.b32 { a, b }, [ $0 + 8 ];", ["ld.shared::cta.v2.b32 {a,b},[$0+8]"]),
        ("nvptx", "{{ st.shared.b32[$0], 1 }}", ["st.shared.b32 [$0],1"]),
        ("nvptx", "lop3 .b32 $0, $1, $2, 1, 0xea;", ["lop3.b32 $0,$1,$2,1,0xea"]),
        ("nvptx", "/* trap; */", []),
    ],
)
def test_statements(family, text, expected):
    assert [each.text for each in statements(text, DIALECTS[family])] == expected


def test_a_predicate_is_no_part_of_its_statement():
    (statement,) = statements("again: @ !%p1 bra again;", DIALECTS["nvptx"])
    assert (statement.text, statement.predicate, statement.is_labelled) == ("bra again", "!%p1", True)


@pytest.mark.parametrize("arch", ["gfx906", "gfx9-4-generic", "gfx1030", "gfx10-3-generic", "gfx1100", "gfx11-generic"])
def test_a_numeric_wait_means_what_the_assembler_encodes(arch):
    rng = random.Random(arch)
    counts = [(rng.randrange(63), rng.randrange(15 if "gfx9" in arch else 63)) for _ in range(20)]
    source = "".join(f"s_waitcnt vmcnt({vm}) lgkmcnt({lds})\n" for vm, lds in counts)
    command = [require("llvm-mc-22"), "-triple=amdgcn", f"-mcpu={arch}", "-show-encoding"]
    listing = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    numbers = [int(high + low, 16) for low, high in re.findall(r"encoding: \[0x(..),0x(..)", listing)]
    described = target(arch)
    for number, (vm, lds) in zip(numbers, counts, strict=True):
        for effects in (
            described.effects_of_assembly(f"s_waitcnt {number:#x}", 0),
            described.effects_of("llvm.amdgcn.s.waitcnt"),
        ):
            leaves = {each.word("counter"): each.number("leave", {0: number}.get) for each in effects}
            assert leaves == {"vm": vm, "lds": lds}


@pytest.mark.parametrize(
    ("arch", "text", "accesses"),
    [
        ("gfx942", "ds_read_u16_d16_hi v1, $0 offset:6", [("read", 2, 6)]),
        ("gfx942", "ds_read2_b64 v[0:3], $0 offset0:1 offset1:3", [("read", 8, 8), ("read", 8, 24)]),
        ("gfx1100", "ds_store_2addr_stride64_b32 $0, v1, v2 offset1:2", [("write", 4, 0), ("write", 4, 512)]),
        ("gfx1100", "ds_store_b96 $0, v[0:2] offset:4*4+0x10", [("write", 12, 32)]),
        ("gfx942", "ds_read_b32 v0, $0 offset:010", [("read", 4, 8)]),
        ("gfx942", "ds_max_i64 $0, v[0:1]", [("update", 8, 0)]),
        ("gfx942", "ds_cmpst_rtn_b32 v0, $0, v1, v2 offset:4", [("update", 4, 4)]),
        ("gfx950", "ds_read_b64_tr_b16 v[0:1], $0", [("read", 8, 0)]),
        ("gfx1250", "ds_load_tr16_b128 v[0:3], $0 offset:32", [("read", 16, 32)]),
        ("sm_80", "ld.volatile.shared.v4.f16x2 {a, b, c, d}, [$0];", [("read", 16, 0)]),
        ("sm_80", "atom.shared.cas.b64 a, [$0], b, c;", [("update", 8, 0)]),
        ("sm_80", "cp.async.ca.shared::cta.global [$0], [$1], 0x8, $2;", [("write", 8, 0)]),
    ],
)
def test_lds_accesses(arch, text, accesses):
    effects = [each for each in target(arch).effects_of_assembly(text, 0) if each.name == "lds"]
    assert [
        (each.word("kind"), each.number("size", None), each.number("offset", None, 0)) for each in effects
    ] == accesses
    assert all(each.arguments["pointer"] == Operand(0) for each in effects)


@pytest.mark.parametrize(
    ("arch", "text", "expected"),
    [
        ("gfx942", ".long 0xbf8a0000", ["unknown"]),
        ("gfx942", "s_barrier_of_the_future", ["unknown"]),
        ("gfx942", "ds_gws_barrier v0 gds", ["unknown"]),
        ("gfx942", "ds_frobnicate_b32 $0", ["lds_unknown"]),
        ("gfx942", "s_cbranch_scc0 1f\ns_barrier\n1:", ["branch", "unknown"]),
        ("gfx942", "s_barrier\n1: s_sleep 1\ns_cbranch_scc0 1b", ["barrier", "nothing", "branch"]),
        ("gfx942", "s_mov_b64 exec, 1\nds_write_b32 $0, $1\ns_barrier", ["mask", "lds_unknown", "barrier"]),
        ("sm_80", "@$0 exit;", ["unknown"]),
        ("sm_80", "call.uni helper;", ["unknown"]),
    ],
)
def test_what_cannot_be_followed_is_unknown(arch, text, expected):
    assert names(text, arch) == expected


@pytest.mark.parametrize(
    ("own_line", "text", "expected"),
    [
        (r"asm /my_drain\s+my_meet/ => drain(counter = lds), barrier()", "my_drain\n my_meet", ["drain", "barrier"]),
        (r"asm /; MEET/ => barrier()", "s_nop 0 ; MEET", ["nothing", "barrier"]),
        (r"asm /MyMeet/ => barrier()", "mymeet", ["unknown"]),
        (r"asm /\bs_barrier\b/ => wave_barrier()", "s_waitcnt lgkmcnt(0)\ns_barrier", ["drain", "wave_barrier"]),
        (r"asm /lgkmcnt\(0\)/ => nothing()", "s_waitcnt vmcnt(0) lgkmcnt(0)", ["drain", "nothing"]),
        (r"asm /\bglc\b/ => wave_barrier()", "global_load_dword v0, $0, off glc", ["global_read", "wave_barrier"]),
        (r"statement /mymeet( .*)?/ => barrier()", "MyMeet 1 ; mymeet", ["barrier"]),
    ],
)
def test_a_projects_own_lines(own_line, text, expected):
    assert names(text, own_lines=own_line) == expected


def test_a_projects_own_line_gives_the_result():
    effects = target("gfx942", r"asm /my_lane/ => lane_id()").effects_of_assembly("my_lane $0\nv_not_b32 $0, $0", 1)
    assert [each.arguments["value"].name for each in effects if each.output == 0] == ["lane_id"]


def test_a_long_chain_of_arithmetic_stays_small():
    (*_, result) = target("sm_80").effects_of_assembly("add.u32 $0, $0, $0;" * 500, 1, ((0, 0),))
    assert len(repr(result)) < 20_000


@pytest.mark.parametrize("arch", ["gfx942", "sm_90"])
def test_any_text_has_effects(arch):
    rng, described = random.Random(arch), target(arch)
    mnemonics = ["ds_read_b32", "s_waitcnt", "v_mov_b32", "ld.shared.b32", "bar.sync", "mov.u32", "cp.async.wait_group"]
    pieces = [*mnemonics, *" ,;:\n{}[]()+*@!|$-é²", "$0", "$1", "$99", "0x", "16", "offset:", "lgkmcnt(", "/*", "//"]
    for _ in range(500):
        text = " ".join(rng.choices(pieces, k=rng.randrange(12))) + "\n;\n */ frobnicate"
        assert (
            "unknown" in {each.name for each in described.effects_of_assembly(text, rng.randrange(3))} or "/*" in text
        )


def supported(triple):
    command = [require("clang-23"), f"--target={triple}", "--print-supported-cpus"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True)
    return re.findall(r"^\s+((?:gfx|sm_)\S+)", listing.stdout + listing.stderr, re.MULTILINE)


@pytest.mark.parametrize(("family", "triple"), [("amdgpu", "amdgcn-amd-amdhsa"), ("nvptx", "nvptx64-nvidia-cuda")])
def test_every_target_of_the_newest_compiler_is_known(family, triple):
    assert len(listed := supported(triple)) > 30
    assert [arch for arch in listed if not Target(BUILT_IN, family, arch).is_known] == []
    assert not any(Target(BUILT_IN, family, arch).is_known for arch in ("", "gfx1400", "gfx960", "sm_200"))


@pytest.mark.parametrize("arch", ["gfx600", "gfx9-generic", "gfx950", "gfx11-generic", "gfx12-5-generic", "gfx1310"])
def test_capacities_are_those_that_the_compiler_enforces(arch):
    source = "kernel void k(global int* o) { local int a[1 << 20]; a[o[0]] = 1; o[1] = a[o[2]]; }"
    flags = ["-x", "cl", "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", "-S", "-", "-o", "-"]
    complaint = subprocess.run([require("clang-23"), *flags], input=source, capture_output=True, text=True).stderr
    assert f"limit ({Target(BUILT_IN, 'amdgpu', arch).lds_capacity})" in complaint


def test_a_projects_capacity_holds_for_static_arrays_too():
    patterns = load_patterns()
    patterns.targets += parse_patterns('irscan-patterns 1\ntarget "nvptx" { lds = 70000 }', "own").targets
    assert Target(BUILT_IN, "nvptx", "sm_80").static_lds_capacity == 48 * 1024
    assert Target(patterns, "nvptx", "sm_80").static_lds_capacity == 70000


@pytest.mark.parametrize("clang", ["clang-19", "clang-22", "clang-23"])
def test_the_compilers_fence_does_not_wait_for_a_store_in_assembly(clang):
    source = """#include "gpu.h"
    __global__ void k(float* out) {
        __shared__ float ring[256];
        const unsigned address = (size_t)AS_LDS(ring + threadIdx.x);
        asm volatile("ds_write_b32 %0, %1" ::"v"(address), "v"(out[threadIdx.x]) : "memory");
        __syncthreads();
        out[threadIdx.x] = ring[255 - threadIdx.x];
    }"""
    flags = ["-x", "hip", "-O3", "-nogpulib", "-nogpuinc", "--cuda-device-only", "--offload-arch=gfx90a", f"-I{CASES}"]
    command = [require(clang), *flags, "-S", "-", "-o", "-"]
    listing = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    assert "lgkmcnt" not in listing[listing.index("ds_write_b32") : listing.index("s_barrier")]
