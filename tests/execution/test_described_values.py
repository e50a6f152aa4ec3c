"""The values and addresses that patterns give to intrinsics and assembly, thread by thread."""

import random

import pytest
from small_kernels import THREADS, assembly, facts_of

from irscan.symbolic.nodes import VARYING, is_concrete


def result(call, arch="gfx942"):
    """The value `%r` of the call."""
    facts = facts_of(f"%r = {call}\n store i32 %r, ptr addrspace(3) %own\n ret void", arch)
    return facts.lds_accesses[-1].event.stored()


def per_thread(call, arch="gfx942"):
    value = result(call, arch)
    assert is_concrete(value)
    return [value] * THREADS if isinstance(value, int) else value.lanes.tolist()


def asm_result(text, constraints, operands=""):
    return assembly(text, constraints, operands, "i32")


@pytest.mark.parametrize(
    ("arch", "call", "expected"),
    [
        ("gfx942", "call i32 @llvm.amdgcn.mul.u24.i32(i32 %t, i32 16777219)", lambda t: 3 * t),
        ("gfx942", "call i32 @llvm.amdgcn.mul.i24.i32(i32 %t, i32 16777215)", lambda t: -t % 2**32),
        ("gfx942", "call i32 @llvm.usub.sat.i32(i32 %t, i32 5)", lambda t: max(t - 5, 0)),
        ("gfx942", "call i32 @llvm.fshl.i32(i32 1, i32 -1, i32 %t)", lambda t: 2 ** (t % 32 + 1) - 1),
        ("gfx942", "call i32 @llvm.fshr.i32(i32 0, i32 -1, i32 %t)", lambda t: 2 ** (32 - t % 32) - 1),
        ("gfx942", "call i32 @llvm.vector.reduce.or.v2i32(<2 x i32> <i32 1, i32 4>)", lambda t: 5),
        ("gfx942", "call i32 @llvm.amdgcn.readlane.i32(i32 %t, i32 3)", lambda t: t // 64 * 64 + 3),
        ("gfx942", "call i32 @llvm.amdgcn.ds.bpermute(i32 %t, i32 %t)", lambda t: t // 64 * 64 + t // 4),
        ("gfx942", asm_result("v_mbcnt_lo_u32_b32 $0, -1, 0\nv_mbcnt_hi_u32_b32 $0, -1, $0", "=v"), lambda t: t % 64),
        ("gfx942", asm_result("v_lshlrev_b32 $0, 2, $0 ; times four", "=v,0", "i32 %t"), lambda t: 4 * t),
        ("gfx942", asm_result("", "=v,0", "i32 %mirror"), lambda t: 127 - t),
        ("sm_80", asm_result("mov.u32 $0, %laneid;", "=r"), lambda t: t % 32),
        ("sm_80", asm_result("{ .reg .u32 x; mov.u32 x, %tid.x; shr.u32 $0, x, 5; }", "=r"), lambda t: t // 32),
        (
            "sm_80",
            asm_result("{ .reg .pred p; setp.lt.u32 p, $1, 9; mov.u32 $0, 1; @!p mov.u32 $0, 2; }", "=r,r", "i32 %t"),
            lambda t: 1 if t < 9 else 2,
        ),
    ],
)
def test_known_values(arch, call, expected):
    assert per_thread(call, arch) == list(map(expected, range(THREADS)))


@pytest.mark.parametrize(
    ("arch", "call"),
    [
        ("gfx942", asm_result("v_mov_b32 $0, v0", "=v")),
        ("gfx942", asm_result("v_add_u32 $0, $1, v[3]", "=v,v", "i32 %n")),
        ("gfx942", asm_result("v_cndmask_b32 $0, 0, $1", "=v,v", "i32 %n")),
        ("gfx942", asm_result("my_lane $0, $1", "=v,v", "i32 %n")),
        ("gfx942", asm_result("v_mov_b32 v7, v0", "={v7},0", "i32 %n")),
        ("gfx942", asm_result("s_cbranch_vccz 1f\nv_mov_b32 $0, 1\n1:", "=v,0", "i32 %n")),
        ("sm_80", asm_result("mov.u32 $0, %lanemask_lt;", "=r")),
        ("sm_80", "call i32 @llvm.nvvm.read.ptx.sreg.globaltimer.lo()"),
    ],
)
def test_results_that_may_differ_between_lanes_whatever_the_operands(arch, call):
    assert result(call, arch).flags & VARYING


def test_arithmetic_on_shared_operands_is_shared():
    assert not result(asm_result("v_sad_u32 $0, $1, $1, 3", "=v,v", "i32 %n")).flags & VARYING


@pytest.mark.parametrize("seed", range(12))
def test_shuffles_follow_the_cuda_definition(seed):
    rng = random.Random(seed)
    mode, width, amount = ("idx", "up", "down", "bfly")[seed % 4], rng.choice([4, 8, 16, 32]), rng.randrange(20)

    def source(t):
        first = t // width * width
        wanted = {"idx": first + amount % width, "up": t - amount, "down": t + amount, "bfly": t ^ amount}[mode]
        # A butterfly may reach into earlier segments.
        return wanted if (first <= wanted or mode == "bfly") and wanted < first + width else t

    clamp = (32 - width) << 8 | (0 if mode == "up" else 31)
    call = f"call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 -1, i32 %t, i32 {amount}, i32 {clamp})"
    assert per_thread(call, "sm_80") == list(map(source, range(THREADS)))


@pytest.mark.parametrize(
    ("mode", "leading", "stride", "is_transposed", "expected"),
    [
        # Without a swizzle, 8 rows of 16 bytes are contiguous.
        (0, 128, 256, False, set(range(0, 512, 16))),
        (3, 0, 256, False, set(range(0, 512, 16))),
        # With one of 128 bytes, row r has its two chunks at places r and r ^ 1 of its line.
        (1, 0, 1024, False, {128 * row + 16 * (row % 8 ^ half) for row in range(16) for half in (0, 1)}),
        (1, 0, 1024, True, {128 * k + 16 * (k % 8 ^ across) for k in range(16) for across in (0, 1)}),
    ],
)
def test_the_bytes_behind_a_matrix_descriptor(mode, leading, stride, is_transposed, expected):
    fields = mode << 62 | stride // 16 << 32 | leading // 16 << 16
    product = (
        "wgmma.mma_async.sync.aligned.m64n16k16.f16.f16.f16 {a, b, c, d}, {e, f, g, h}, $0, 1, 1, 1, "
        f"{int(is_transposed)};"
    )
    body = f"""%address = ptrtoint ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @lds, i32 4096) to i64
        %start = lshr i64 %address, 4
        %descriptor = or i64 %start, {fields - (fields >> 63 << 64)}
        {assembly(product, "l", "i64 %descriptor")} ret void"""
    (access,) = facts_of(body, "sm_90a").lds_accesses
    assert (access.size, {offset - 4096 for offset in access.offset.lanes.tolist()}) == (16, expected)


@pytest.mark.parametrize(
    ("arch", "update", "expected"),
    [
        ("gfx942", "atomicrmw volatile umax ptr addrspace(3) %own, i32 1 monotonic", "extreme"),
        ("gfx942", 'atomicrmw or ptr addrspace(3) %own, i32 1 syncscope("workgroup") acq_rel', "bitwise"),
        ("gfx942", "cmpxchg weak ptr addrspace(3) %own, i32 0, i32 1 monotonic monotonic", "compare"),
        ("gfx942", assembly("ds_wrxchg_rtn_b32 v0, $0, v1", "v", "ptr addrspace(3) %own"), "exchange"),
        ("gfx942", assembly("ds_add_u32 $0, v1", "v", "ptr addrspace(3) %own"), "count"),
        ("sm_80", assembly("atom.shared.cas.b32 a, [$0], 0, 1;", "r", "ptr addrspace(3) %own"), "compare"),
    ],
)
def test_an_atomic_tells_its_operation(arch, update, expected):
    (access,) = facts_of(f"{update}\n ret void", arch).lds_accesses
    assert access.event.operation == expected


def test_a_ballot_of_known_votes_is_known():
    body = """%vote = icmp ult i32 %t, 66
        %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
        store i64 %mask, ptr addrspace(3) %own
        ret void"""
    assert facts_of(body).lds_accesses[0].event.stored().lanes.tolist() == [2**64 - 1] * 64 + [3] * 64
