"""Each kernel has a gap, which one filling makes faulty and another correct."""

import pytest
from assembly import outcome, scan_body

ERROR, WARNING = "error wait-missing", "warning wait-missing"
LOAD = "global_load_dword v2, v1, s[4:5]"
STORE = "global_store_dword v1, v0, s[4:5]"
USE = "v_add_u32 v3, v2, v2"
DRAIN = "s_waitcnt vmcnt(0)"


def guarded_twice(first, second):
    return f"{first}; s_cbranch_scc1 .La; {LOAD}; .La: s_nop 0; {second}; s_cbranch_scc1 .Lb; {USE}; .Lb:"


KERNELS = {
    "same SCC": (guarded_twice("s_cmp_eq_u32 s6, 0", "s_cbranch_scc0 .Lb; s_cmp_eq_u32 s7, 0"), "cleared"),
    "same test": (guarded_twice("s_cmp_eq_u32 s6, 0", "s_cmp_lg_u32 s6, 0"), "cleared"),
    "other test": (guarded_twice("s_cmp_eq_u32 s6, 0", "s_cmp_lg_u32 s7, 0"), ERROR),
    "register changed": (guarded_twice("s_cmp_eq_u32 s6, 0", "s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0"), ERROR),
    "disjoint ranges": (guarded_twice("s_cmp_lt_u32 s6, 64", "s_lshr_b32 s7, s6, 6; s_cmp_lg_u32 s7, 0"), "cleared"),
    "touching ranges": (guarded_twice("s_cmp_lt_u32 s6, 63", "s_lshr_b32 s7, s6, 6; s_cmp_lg_u32 s7, 0"), ERROR),
    "signed ranges": (guarded_twice("s_cmp_gt_i32 s6, -1", "s_cmp_lt_u32 s6, 0x80000000; s_cselect_b32 s7, 0, 1;"
                                    "s_cmp_eq_u32 s7, 1"), "cleared"),
    "two registers": (guarded_twice("s_cmp_lt_i32 s6, s7", "s_cmp_le_i32 s7, s6"), "cleared"),
    "other waves": (guarded_twice("v_readfirstlane_b32 s6, v0; s_cmp_eq_u32 s6, 0", "s_cmp_gt_u32 s6, 32"), "cleared"),
    "flag in a pair": (
        f"s_cmp_eq_u32 s6, 0; s_cselect_b64 s[8:9], -1, 0; s_and_b64 vcc, exec, s[8:9]; s_cbranch_vccnz .La; {LOAD};"
        f".La: s_andn2_b64 vcc, exec, s[8:9]; s_cbranch_vccnz .Lb; {USE}; .Lb:",
        "cleared",
    ),
    "flag set on the way": (
        "s_mov_b32 s8, 0; s_cmp_eq_u32 s6, 0; s_cbranch_scc1 .Lc; s_mov_b32 s8, 1; .Lc: "
        + guarded_twice("s_cmp_eq_u32 s8, 0", "s_cmp_lg_u32 s6, 0"),
        "cleared",
    ),
    "over a back edge": (f".La: {USE}; {LOAD}; s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0; s_cbranch_scc1 .La", ERROR),
    "not loaded in the last round": (
        f".La: {DRAIN}; s_cmp_eq_u32 s6, 1; s_cbranch_scc1 .Lb; {LOAD}; .Lb: s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0;"
        f"s_cbranch_scc1 .La; {USE}",
        "cleared",
    ),
    "after a long loop": (
        f"s_mov_b32 s6, 0; .La: {DRAIN}; {LOAD}; s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, 500; s_cbranch_scc1 .La; {USE}",
        ERROR,
    ),
    "skipped wait": (f"{LOAD}; v_cmp_lt_u32 vcc, s6, v0; s_and_saveexec_b64 s[8:9], vcc; s_cbranch_execz .La; {DRAIN};"
                     f".La: s_or_b64 exec, exec, s[8:9]; {USE}", ERROR),
    "full counter": ("ds_read_b32 v2, v1;" + "ds_write_b32 v1, v0;" * 15 + USE, "cleared"),
    "nearly full counter": ("ds_read_b32 v2, v1;" + "ds_write_b32 v1, v0;" * 14 + USE, ERROR),
    "scalar load behind": (f"ds_read_b32 v2, v1; s_load_dword s8, s[0:1], 0; s_waitcnt lgkmcnt(1); {USE}", ERROR),
    "store counts on gfx9": (f"{LOAD}; global_store_dword v1, v0, s[4:5]; s_waitcnt vmcnt(1); {USE}", "cleared"),
    "high bits of the count": (LOAD + f"; {STORE}" * 16 + f"; s_waitcnt vmcnt(17); {USE}", ERROR),
    "atomic that returns": (f"global_atomic_add v2, v1, v0, s[4:5] sc0; {USE}", ERROR),
    "atomic that does not": (f"buffer_atomic_add v2, v1, s[4:7], 0 offen; {USE}", "cleared"),
    "accumulator": ("ds_read_b64 a[0:1], v1; v_mfma_f32_16x16x16_f16 v[4:7], a[0:1], v[2:3], 0", ERROR),
    "overwritten": (f"{LOAD}; v_mov_b32 v2, 0; {DRAIN}; {USE}", ERROR),
    "overwritten in other lanes": (f"{LOAD}; s_not_b64 exec, exec; v_mov_b32 v2, 0; {DRAIN}; {USE}", WARNING),
    "overwritten and dead": (f"{LOAD}; v_mov_b32 v2, 0", "cleared"),
    "loaded again in order": (f"{LOAD}; {LOAD}; {DRAIN}; {USE}", "cleared"),
    "used in a subroutine": (
        "s_getpc_b64 s[10:11]; .La: s_add_i32 s12, .Lroutine - .La - 4, 4; s_add_u32 s10, s10, s12;"
        f"s_addc_u32 s11, s11, 0; {LOAD}; s_swappc_b64 s[14:15], s[10:11]; s_endpgm;"
        f".Lroutine: {USE}; s_setpc_b64 s[14:15]",
        ERROR,
    ),
    "each call returns to its caller": (
        f"s_call_b64 s[14:15], .Lroutine; {USE}; {LOAD}; s_call_b64 s[14:15], .Lroutine; s_endpgm;"
        ".Lroutine: s_nop 0; s_setpc_b64 s[14:15]",
        "cleared",
    ),
    "the address's register takes the return address": (
        "s_getpc_b64 s[10:11]; .La: s_add_u32 s10, s10, .Lroutine - .La; s_addc_u32 s11, s11, 0;"
        f"s_swappc_b64 s[10:11], s[10:11]; {USE}; s_endpgm; .Lroutine: {LOAD}; s_setpc_b64 s[10:11]",
        ERROR,
    ),
    "unknown call": (f"{LOAD}; s_swappc_b64 s[14:15], s[10:11]; {USE}", "undecided"),
    "unknown jump": ("s_setpc_b64 s[10:11]", "unchecked"),
    "word that does not decode": (f"{LOAD}; .long 0xffffffff; {USE}", "unchecked"),
    "data after the end": ("s_endpgm; .long 0xffffffff", "cleared"),
    "instructions as words": (f"{LOAD}; .long 0x68060502", ERROR),
}  # fmt: skip


@pytest.mark.parametrize("name", KERNELS)
def test_verdict(tmp_path, name):
    body, expected = KERNELS[name]
    assert outcome(scan_body(tmp_path, body + "; s_endpgm")) == expected


@pytest.mark.parametrize("arch", ["gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1200", "gfx1250"])
def test_each_target_decodes_its_own_counts(tmp_path, arch):
    def kernel(count):
        wait = f"s_wait_loadcnt_dscnt {count}" if arch.startswith("gfx12") else f"s_waitcnt lgkmcnt({count})"
        return f"ds_read_b32 v2, v1; ds_read_b32 v3, v1; {wait}; v_mov_b32 v4, v2; s_endpgm"

    assert [outcome(scan_body(tmp_path, kernel(count), arch)) for count in (1, 2)] == ["cleared", ERROR]


def test_register_banks_follow_the_branches(tmp_path):
    body = """s_set_vgpr_msb 0x40; global_load_b32 v2, v1, s[4:5]; s_set_vgpr_msb {}; s_branch .La
              s_set_vgpr_msb {}; .La: v_mov_b32 v3, v2; s_endpgm"""
    assert outcome(scan_body(tmp_path, body.format(1, 0), "gfx1250")) == ERROR
    assert outcome(scan_body(tmp_path, body.format(0, 1), "gfx1250")) == "cleared"


def test_both_halves_of_a_dual_instruction_count(tmp_path):
    body = "ds_load_b32 v2, v1; v_dual_mov_b32 v4, v1 :: v_dual_mov_b32 v5, v2; s_endpgm"
    assert outcome(scan_body(tmp_path, body, "gfx1100")) == ERROR


def test_finding_shows_the_load_the_path_and_the_count(tmp_path):
    body = f"{LOAD}; s_cmp_eq_u32 s6, 0; s_cbranch_scc1 .La; {DRAIN}; .La: {STORE}; {USE}; s_endpgm"
    [finding] = scan_body(tmp_path, body).findings
    lines = (tmp_path / "kernel.s").read_text().splitlines()
    places = [finding.location, finding.related[0].location, finding.path[0].location]
    assert [lines[each.line - 1].strip() for each in places] == [USE, LOAD, "s_cbranch_scc1 .La"]
    assert finding.path[0].message == "`s_cbranch_scc1` is taken"
    assert finding.remedy == "wait on vmcnt before this, with a count of 1 or less"
