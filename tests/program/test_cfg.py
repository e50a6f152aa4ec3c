import pytest
from scanning import alarms, scan_file
from small_kernels import assembly, facts_of
from toolbox import require

from irscan.core.errors import UnsupportedError
from irscan.core.programs import run_program
from irscan.execution.events import Exit
from irscan.ir.module import Module
from irscan.program.cfg import Cfg, Loop


def cfg_of(**successors):
    """A block with no successors returns, unless its name starts with `dead`."""
    lines = ["define void @f(i1 %c) {"]
    for name, targets in successors.items():
        labels = ", ".join(f"label %{target}" for target in targets.split())
        ending = "unreachable" if name.startswith("dead") else "ret void"
        lines += [f"{name}:", "  " + (ending, f"br {labels}", f"br i1 %c, {labels}")[len(targets.split())]]
    return Cfg(Module("").bodies.function([*lines, "}"]))


def nest(loop):
    return [nest(step) if isinstance(step, Loop) else step.name for step in loop.steps]


def test_blocks_come_in_the_order_of_the_source_and_unreachable_ones_not_at_all():
    cfg = cfg_of(entry="left right", right="join", orphan="join", left="join", join="")
    assert nest(cfg.body) == ["entry", "left", "right", "join"]
    assert [block.name for block in cfg.predecessors[cfg.order[-1]]] == ["left", "right"]


def test_nested_loops_with_a_continue_and_a_break():
    cfg = cfg_of(entry="outer", outer="inner end", inner="body latch", body="inner end", latch="outer", end="")
    assert nest(cfg.body) == ["entry", ["outer", ["inner", "body"], "latch"], "end"]
    innermost = cfg.loop_of[next(block for block in cfg.order if block.name == "body")]
    assert cfg.body.child_holding(innermost).header.name == "outer"


def test_a_block_that_loops_to_itself():
    assert nest(cfg_of(entry="spin", spin="spin end", end="").body) == ["entry", ["spin"], "end"]


def test_a_loop_with_two_entries_is_refused():
    with pytest.raises(UnsupportedError, match="more than one entry"):
        cfg_of(entry="a b", a="b", b="a end", end="")


def test_dead_ends_are_the_blocks_that_cannot_return():
    cfg = cfg_of(entry="report spin", report="dead1 dead2", dead1="", dead2="", spin="spin end", end="")
    assert {block.name for block in cfg.dead_ends} == {"report", "dead1", "dead2"}


ENDING = """
    %late = icmp uge i32 %t, 64
    br i1 %late, label %leave, label %stay
leave:
    {}
    store i32 1, ptr addrspace(1) %out
    br label %stay
stay:
    ret void"""


@pytest.mark.parametrize(
    ("arch", "call", "is_dead_end"),
    [
        ("gfx942", "call void @llvm.trap()", True),
        ("gfx942", assembly("s_trap 0x02"), True),
        ("sm_80", assembly("trap;"), True),
        ("gfx942", "call void @llvm.amdgcn.endpgm()", False),
        ("gfx942", assembly("s_nop 0\n s_endpgm"), False),
        ("sm_80", assembly("exit;"), False),
    ],
)
def test_nothing_runs_after_a_trap_or_an_exit(arch, call, is_dead_end):
    facts = facts_of(ENDING.format(call), arch)
    assert not any(site.opcode == "store" for site in facts.sites.all)
    assert len(facts.sites.cfg.dead_ends) == is_dead_end
    leaving = sorted(event.guard.may.bit_count() for event in facts.trace.events if isinstance(event, Exit))
    assert leaving == ([128] if is_dead_end else [64, 64])


def test_a_predicated_trap_ends_nothing():
    facts = facts_of(ENDING.format(assembly("@$0 trap;", "b", "i1 false")), "sm_80")
    assert any(site.opcode == "store" for site in facts.sites.all)


REAL_HEADERS = """
#include <hip/hip_runtime.h>
#include <cassert>
#define KERNEL(name, check) \\
    extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(256, 256))) void name(float* data, int rounds) { \\
        __shared__ float ring[256]; \\
        check; \\
        ring[threadIdx.x] = data[threadIdx.x]; \\
        for (int round = 0; round < rounds; ++round) __syncthreads(); \\
        data[threadIdx.x] = ring[255 - threadIdx.x]; \\
    }
KERNEL(asserting, assert(rounds > 0))
KERNEL(aborting, if (rounds < 1) abort())
KERNEL(trapping, if (rounds < 1) __builtin_trap())
KERNEL(printing, if (rounds < 1) printf("no rounds"))
KERNEL(lax, assert(rounds >= 0))
"""


def test_assertions_of_the_real_hip_headers_rule_inputs_out(tmp_path, monkeypatch):
    monkeypatch.setenv("HIP_PLATFORM", "amd")
    source, bitcode = tmp_path / "checks.hip", tmp_path / "checks.bc"
    source.write_text(REAL_HEADERS)
    flags = ["--offload-arch=gfx90a", "--cuda-device-only", "-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm"]
    run_program([require("hipcc"), *flags, "-c", source, "-o", bitcode])
    found = alarms(scan_file(bitcode))
    assert {(each.rule, kernel) for each in found for kernel in each.kernels} == {
        ("lds-race", "printing"),
        ("lds-race", "lax"),
    }
