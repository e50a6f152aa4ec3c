import pytest
from assembly import outcome, scan_body

UNBALANCED, UNFENCED = "error barrier-unbalanced", "error barrier-unfenced"
SIGNAL, WAIT = "s_barrier_signal -1", "s_barrier_wait -1"
ARRIVE, DEPART = "s_barrier_signal -3", "s_barrier_wait -3"
BY_WAVE_ID = f"s_bfe_u32 s8, ttmp8, 0x50019; s_cmp_eq_u32 s8, 0; s_cbranch_scc0 1f; {ARRIVE}; 1:"
BY_LANE_MASK = f"s_mov_b32 s9, exec_lo; v_cmpx_eq_u32 0, v0; s_cbranch_execz 1f; {ARRIVE}; 1: s_mov_b32 exec_lo, s9"
BY_ARRIVAL = f"s_barrier_signal_isfirst -1; {WAIT}; s_cbranch_scc0 1f; {ARRIVE}; 1:"
COUNT_DOWN = "s_sub_co_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0; s_cbranch_scc1 .Lloop"
NO_TRIPS = "s_cmp_eq_u32 s6, 0; s_cbranch_scc1 .Ldone"
PIPELINE = f".Lloop: {WAIT}; s_cmp_eq_u32 s6, 1; s_cbranch_scc1 .Llast; {SIGNAL}; .Llast: {COUNT_DOWN}; .Ldone:"

BALANCE = {
    "pipeline": (f"{NO_TRIPS}; {SIGNAL}; {PIPELINE}", "cleared"),
    "pipeline with no trips": (f"{SIGNAL}; {NO_TRIPS}; {PIPELINE}", UNBALANCED),
    "signal left by the last round": (f"{SIGNAL}; .Lloop: {WAIT}; {SIGNAL}; {COUNT_DOWN}", UNBALANCED),
    "the same after 100 rounds": (f"s_mov_b32 s6, 100; {SIGNAL}; .Lloop: {WAIT}; {SIGNAL}; {COUNT_DOWN}", UNBALANCED),
    "two signals": (f"{SIGNAL}; {SIGNAL}; {WAIT}", UNBALANCED),
    "wait in every round": (f"{SIGNAL}; .Lloop: {WAIT}; {COUNT_DOWN}", UNBALANCED),
    "one wave skips the wait": (
        f"{SIGNAL}; v_readfirstlane_b32 s8, v0; s_cmp_eq_u32 s8, 96; s_cbranch_scc1 .La; {WAIT}; .La:", UNBALANCED
    ),
    "a wave that does not exist skips it": (
        f"{SIGNAL}; v_readfirstlane_b32 s8, v0; s_cmp_eq_u32 s8, 128; s_cbranch_scc1 .La; {WAIT}; .La:", "cleared"
    ),
    "data decides": (
        f"{SIGNAL}; ds_load_b32 v2, v1; s_wait_dscnt 0; v_readfirstlane_b32 s8, v2; s_cmp_eq_u32 s8, 0;"
        f"s_cbranch_scc1 .La; {WAIT}; .La:", "warning barrier-unbalanced"
    ),
    "conditions that no input meets": (
        f"s_and_b32 s8, s6, 3; s_cbranch_scc1 .La; s_bitcmp1_b32 s6, 0; s_cbranch_scc0 .La; {WAIT}; .La:", "undecided"
    ),
    "a trap is no end": (f"{SIGNAL}; {NO_TRIPS}; s_trap 2; s_endpgm; .Ldone: {WAIT}", "cleared"),
    "elected by wave id": (f"{BY_WAVE_ID}; {DEPART}; {BY_WAVE_ID}; {DEPART}", "cleared"),
    "elected by lane mask": (f"{BY_LANE_MASK}; {DEPART}", "cleared"),
    "elected by arrival": (f"{BY_ARRIVAL}; {DEPART}", "cleared"),
    "elected in turn": (f"{BY_WAVE_ID}; {DEPART}; {BY_WAVE_ID.replace('s8, 0;', 's8, 1;')}; {DEPART}", "cleared"),
    "elected by an argument": (f"{BY_WAVE_ID.replace('s8, 0;', 's8, s6;')}; {DEPART}", "undecided"),
    "not elected": (f"{ARRIVE}; {DEPART}", UNBALANCED),
    "elected, and one wait too many": (f"{BY_LANE_MASK}; {DEPART}; {DEPART}", UNBALANCED),
    "elected twice": (f"{BY_WAVE_ID}; {BY_WAVE_ID}; {DEPART}", UNBALANCED),
    "the other barrier's wait": (f"{BY_WAVE_ID}; {SIGNAL}; {WAIT}", UNBALANCED),
    "named": ("s_mov_b32 m0, 2; s_barrier_join m0; s_barrier_signal m0; s_barrier_wait 1", "cleared"),
    "named, another joined": ("s_barrier_join 3; s_mov_b32 m0, 2; s_barrier_signal m0; s_barrier_wait 1", UNBALANCED),
    "id not known": ("s_mov_b32 m0, s6; s_barrier_signal m0; s_barrier_wait 1", "undecided"),
    "long branch over the wait": (f"{SIGNAL}; s_add_pc_i64 4; {WAIT}", UNBALANCED),
}  # fmt: skip

ADDRESSES = "v_lshlrev_b32 v1, 2, v0; v_xor_b32 v2, 256, v1"
STORE, READ = "ds_write_b32 v1, v0", "ds_read_b32 v3, v2"
REPEAT = "s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0; s_cbranch_scc1 .Lloop"
TOGGLE = (
    f".Lloop: {STORE}; s_waitcnt lgkmcnt(1); s_barrier; {READ}; v_xor_b32 v1, 512, v1; v_xor_b32 v2, 512, v2; {REPEAT}"
)
ROLES = "v_readfirstlane_b32 s8, v0; s_cmp_eq_u32 s8, 0; s_cbranch_scc0 .Lreader; {}; s_endpgm; .Lreader: {}"
COPY = "v_readfirstlane_b32 s8, v1; s_mov_b32 m0, s8; buffer_load_dword v1, s[4:7], 0 offen lds"

HANDOVER = {
    "in flight": (f"{STORE}; s_barrier; {READ}", UNFENCED),
    "drained": (f"{STORE}; s_waitcnt lgkmcnt(0); s_barrier; {READ}", "cleared"),
    "drained after the barrier": (f"{STORE}; s_barrier; s_waitcnt lgkmcnt(0); {READ}", UNFENCED),
    "drained by the next barrier": (f"{STORE}; s_barrier; s_waitcnt lgkmcnt(0); s_barrier; {READ}", "cleared"),
    "in flight over two barriers": (f"{STORE}; s_barrier; s_barrier; {READ}", UNFENCED),
    "sums in either order": ("ds_add_u32 v1, v0; s_barrier; ds_add_u32 v2, v0", "cleared"),
    "own bytes": (f"{STORE}; s_barrier; ds_read_b32 v3, v1", "cleared"),
    "other bytes": (f"{STORE}; s_barrier; {READ} offset:512", "cleared"),
    "second address": (f"{STORE} offset:512; s_barrier; ds_read2st64_b32 v[4:5], v2 offset1:2", UNFENCED),
    "double buffering": (f"v_xor_b32 v2, 512, v2; {TOGGLE}", "cleared"),
    "the same buffer": (TOGGLE, UNFENCED),
    "common unknown base": (f"v_add_u32 v1, s7, v1; v_add_u32 v2, s7, v2; {STORE}; s_barrier; {READ}", UNFENCED),
    "unknown address": (f"v_mul_lo_u32 v2, s7, v2; {STORE}; s_barrier; {READ}", "warning barrier-unfenced"),
    "guarded by a size": (
        f"v_cmp_gt_u32 vcc, s6, v0; s_and_saveexec_b64 s[8:9], vcc; s_cbranch_execz .La; {STORE};"
        f".La: s_or_b64 exec, exec, s[8:9]; s_barrier; {READ}", UNFENCED
    ),
    "lanes that are off": (
        f"v_cmp_gt_u32 vcc, 64, v0; s_and_saveexec_b64 s[8:9], vcc; {STORE}; s_barrier; {READ}", "cleared"
    ),
    "wave roles": (ROLES.format(f"{STORE}; s_barrier", f"s_barrier; {READ}"), UNFENCED),
    "wave roles, a phase later": (
        ROLES.format(f"{STORE}; s_barrier; s_waitcnt lgkmcnt(0); s_barrier", f"s_barrier; s_barrier; {READ}"), "cleared"
    ),
    "copy on the other counter": (f"{COPY}; s_waitcnt lgkmcnt(0); s_barrier; {READ}", UNFENCED),
    "copy drained": (f"{COPY}; s_waitcnt vmcnt(0); s_barrier; {READ}", "cleared"),
    "own copy": (f"{COPY}; ds_read_b32 v3, v1", UNFENCED),
    "own copy, other bytes": (f"{COPY}; ds_read_b32 v3, v1 offset:512", "cleared"),
}  # fmt: skip

PUBLISH = "global_store_b32 v1, v0, s[4:5]; {}; " + f"{SIGNAL}; {WAIT}; {BY_WAVE_ID}; {DEPART}"
CONSUME = "; {}; global_load_b32 v2, v1, s[4:5] offset:512"
NARROW = "error fence-scope"
STORED = "s_wait_storecnt 0"
POLL = (
    ".Lloop: global_load_dword v2, v1, s[6:7] sc1; s_waitcnt vmcnt(0); v_cmp_eq_u32 vcc, 0, v2; s_cbranch_vccnz .Lloop"
)
POST = "global_store_dword v1, v0, s[4:5]; {}; s_waitcnt vmcnt(0); global_atomic_add v1, v0, s[6:7]"

SCOPES = {
    "LLVM's cluster fences": ((PUBLISH + CONSUME).format(STORED, "global_inv scope:SCOPE_SE"), "gfx1250", "cleared"),
    "narrow invalidate": ((PUBLISH + CONSUME).format(STORED, "global_inv"), "gfx1250", NARROW),
    "narrow writeback": (
        (PUBLISH + CONSUME).format(f"global_wb; {STORED}", "global_inv scope:SCOPE_SE"), "gfx1250",
        "warning fence-scope"
    ),
    "no invalidate": (
        (PUBLISH + CONSUME).format(f"global_wb scope:SCOPE_DEV; {STORED}", "s_nop 0"), "gfx1250", NARROW
    ),
    "load with a scope": ((PUBLISH + CONSUME).format(STORED, "s_nop 0") + " scope:SCOPE_DEV", "gfx1250", "cleared"),
    "no drain": ((PUBLISH + CONSUME).format("s_nop 0", "global_inv scope:SCOPE_SE"), "gfx1250", NARROW),
    "nothing published": (f"{BY_WAVE_ID}; {DEPART}" + CONSUME.format("global_inv"), "gfx1250", "cleared"),
    "flag, narrow invalidate": (f"{POLL}; buffer_inv sc0; global_load_dword v3, v1, s[4:5]", "gfx942", NARROW),
    "flag, wide invalidate": (f"{POLL}; buffer_inv sc1; global_load_dword v3, v1, s[4:5]", "gfx942", "cleared"),
    "flag, narrow writeback": (POST.format("buffer_wbl2 sc0"), "gfx942", NARROW),
    "flag, wide writeback": (POST.format("buffer_wbl2 sc1"), "gfx942", "cleared"),
}  # fmt: skip


@pytest.mark.parametrize("name", BALANCE)
def test_balance(tmp_path, name):
    body, expected = BALANCE[name]
    assert outcome(scan_body(tmp_path, f"{body}; s_endpgm", "gfx1250")) == expected


@pytest.mark.parametrize("name", HANDOVER)
def test_handover(tmp_path, name):
    body, expected = HANDOVER[name]
    assert outcome(scan_body(tmp_path, f"{ADDRESSES}; {body}; s_endpgm")) == expected


@pytest.mark.parametrize("name", SCOPES)
def test_scope(tmp_path, name):
    body, arch, expected = SCOPES[name]
    assert outcome(scan_body(tmp_path, f"{body}; s_endpgm", arch)) == expected


def test_the_elected_wave_cannot_arrive_for_the_copies_of_others(tmp_path):
    copy = "v_lshlrev_b32 v1, 2, v0; v_xor_b32 v2, 128, v1; global_load_async_to_lds_b32 v1, v1, s[4:5]"
    meet, drain, rest = f"{SIGNAL}; {WAIT}", "s_wait_asynccnt 0", f"{BY_WAVE_ID}; {DEPART}; {READ}; s_endpgm"
    assert outcome(scan_body(tmp_path, f"{copy}; {meet}; {drain}; {rest}", "gfx1250")) == UNFENCED
    assert outcome(scan_body(tmp_path, f"{copy}; {drain}; {meet}; {rest}", "gfx1250")) == "cleared"


def test_a_copy_to_unknown_bytes_is_an_error_only_if_nothing_else_can_be_meant(tmp_path):
    load = "tensor_load_to_lds s[12:15], s[16:23]"
    rest = f"{load}; {SIGNAL}; {WAIT}; {READ}; s_endpgm"
    assert outcome(scan_body(tmp_path, rest, "gfx1250")) == UNFENCED
    prologue = f"{NO_TRIPS}; {load}; s_wait_tensorcnt 0; .Ldone:"
    assert outcome(scan_body(tmp_path, f"{prologue}; {rest}", "gfx1250")) == "undecided"


def test_one_wave_hands_nothing_over(tmp_path):
    assert outcome(scan_body(tmp_path, f"{ADDRESSES}; {STORE}; s_barrier; {READ}; s_endpgm", threads=64)) == "cleared"


def test_a_guessed_block_gives_a_warning_until_it_is_named(tmp_path):
    body = f"{ADDRESSES}; {STORE}; s_barrier; {READ}; s_endpgm"
    assert outcome(scan_body(tmp_path, body, threads=1024)) == "warning barrier-unfenced"
    assert outcome(scan_body(tmp_path, body, threads=1024, block_sizes=(("sam*", (512, 1, 1)),))) == UNFENCED
