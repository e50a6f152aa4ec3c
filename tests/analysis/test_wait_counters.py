"""What waits complete, and that each doubt about it is reported."""

import pytest
from scanning import scan_source
from small_kernels import assembly, verdicts

from irscan.analysis.sync.counters import MAY_SKIP, UNKNOWN_COUNT

CLEARED, FOUND = ([], []), (["error"], [])
STORE = "store i32 %t, ptr addrspace(3) %own\n"
OTHER_STORE = "%far = getelementptr i32, ptr addrspace(3) %own, i32 1024\n store i32 %t, ptr addrspace(3) %far\n"
READ = "%got = load i32, ptr addrspace(3) %opposite\n store i32 %got, ptr addrspace(1) %out\n ret void"
BARRIER = assembly("s_barrier")


def unfenced(body, arch="gfx942", **options):
    return verdicts(body + READ, "barrier-unfenced", arch, **options)


def under(test, body, label="then"):
    return f"br i1 {test}, label %{label}, label %{label}.end\n{label}:\n{body} br label %{label}.end\n{label}.end:\n"


@pytest.mark.parametrize(
    ("later", "leave", "expected"),
    [("", 0, CLEARED), ("", 1, FOUND), (OTHER_STORE, 1, CLEARED), (OTHER_STORE, 2, FOUND)],
)
def test_a_count_leaves_only_the_latest_operations_in_flight(later, leave, expected):
    assert unfenced(STORE + later + assembly(f"s_waitcnt lgkmcnt({leave})") + BARRIER) == expected


@pytest.mark.parametrize(("leave", "expected"), [(1, CLEARED), (2, FOUND)])
def test_an_instruction_with_two_addresses_counts_once(leave, expected):
    pair = assembly("ds_write2st64_b32 $0, $1, $1 offset0:8 offset1:16", "v,v", "ptr addrspace(3) %own, i32 %t")
    assert unfenced(STORE + pair + assembly(f"s_waitcnt lgkmcnt({leave})") + BARRIER) == expected


def test_a_later_operation_counts_only_on_the_inputs_that_issue_it():
    later = "%some = icmp sgt i32 %n, 0\n" + under("%some", OTHER_STORE)
    assert unfenced(STORE + later + assembly("s_waitcnt lgkmcnt(1)") + BARRIER) == FOUND


@pytest.mark.parametrize(("test", "expected"), [("icmp eq i32 %lane, 0", CLEARED), ("icmp eq i32 %t, 0", FOUND)])
def test_one_lane_waits_for_its_own_wave_only(test, expected):
    wait = f"%lane = and i32 %t, 63\n %waits = {test}\n" + under("%waits", assembly("s_waitcnt lgkmcnt(0)"))
    assert unfenced(STORE + wait + BARRIER) == expected


BY_DATA = """%mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
    %data = load i32, ptr addrspace(1) %mine
    %chosen = icmp sgt i32 %data, 0
"""


def test_a_wait_that_data_may_skip_is_undecided():
    body = BY_DATA + STORE + under("%chosen", assembly("s_waitcnt lgkmcnt(0)")) + BARRIER
    assert unfenced(body) == ([], [MAY_SKIP])


def test_a_wait_under_the_same_test_as_its_store_completes_it():
    assert unfenced(BY_DATA + under("%chosen", STORE + assembly("s_waitcnt lgkmcnt(0)")) + BARRIER) == CLEARED


def test_waves_that_skip_the_wait_and_the_barrier_alike_hand_nothing_over():
    leave = "br i1 %chosen, label %stay, label %leave\nleave:\n ret void\nstay:\n"
    assert unfenced(BY_DATA + STORE + leave + assembly("s_waitcnt lgkmcnt(0)") + BARRIER) == CLEARED


def test_a_hand_over_between_two_late_rounds_of_a_loop_is_not_cleared():
    def loop(wait):
        late_work = wait + BARRIER + "%old = load volatile i32, ptr addrspace(3) %opposite\n"
        return f"""br label %round
        round:
            %k = phi i32 [0, %entry], [%next, %then.end]
            %is_late = icmp ugt i32 %k, 100
            {under("%is_late", late_work + STORE)}
            %next = add i32 %k, 1
            %again = icmp ult i32 %next, %n
            br i1 %again, label %round, label %end
        end:
            ret void"""

    fence = 'fence syncscope("workgroup") release\n'
    assert verdicts(loop(""), "barrier-unfenced") != CLEARED
    assert verdicts(loop(fence), "barrier-unfenced") == CLEARED


def test_a_later_operation_that_data_may_skip_is_undecided():
    body = BY_DATA + STORE + under("%chosen", OTHER_STORE) + assembly("s_waitcnt lgkmcnt(1)") + BARRIER
    assert unfenced(body) == ([], [MAY_SKIP])


def test_a_count_that_is_no_constant_is_undecided_where_it_matters():
    wait = assembly("s_waitcnt lgkmcnt(DEPTH)")
    assert unfenced(STORE + wait + BARRIER) == ([], [UNKNOWN_COUNT])
    assert unfenced(STORE + wait + assembly("s_waitcnt lgkmcnt(0)") + BARRIER) == CLEARED


def test_a_store_to_unknown_bytes_that_is_still_in_flight_is_undecided():
    store = assembly("ds_write_addtid_b32 $0", "v", "i32 %t")
    assert unfenced(store + BARRIER) == ([], ["the bytes that an access in flight touches are not known"])
    assert unfenced(store + assembly("s_waitcnt lgkmcnt(0)") + BARRIER) == CLEARED


@pytest.mark.parametrize("rule", ["barrier-unfenced", "barrier-unbalanced"])
@pytest.mark.parametrize(
    ("call", "named"),
    [(assembly("finish_stores"), "`finish_stores`"), ("call void @llvm.amdgcn.ds.gws.sema.p(i32 0)\n", "gws")],
)
def test_what_is_unknown_is_named_in_the_report(call, named, rule):
    severities, (reason,) = verdicts(STORE + call + BARRIER + READ, rule)
    assert not severities
    assert named in reason


def test_a_numeric_wait_for_an_unknown_target_is_not_guessed():
    severities, (reason,) = unfenced(STORE + assembly("s_waitcnt 0xc07f") + BARRIER, "gfx1400")
    assert not severities
    assert "`s_waitcnt`" in reason


COPY = assembly("cp.async.ca.shared.global [$0], [$1], 4;", "r,l", "ptr addrspace(3) %own, ptr addrspace(1) %out")


@pytest.mark.parametrize(
    ("waits", "expected"),
    [
        ("cp.async.commit_group; cp.async.wait_group 0;", CLEARED),
        ("cp.async.wait_all;", CLEARED),
        ("cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;", CLEARED),
        ("cp.async.wait_group 0;", FOUND),
        ("cp.async.commit_group; cp.async.wait_group 1;", FOUND),
        ("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;", FOUND),
        ("cp.async.commit_group; wgmma.commit_group.sync.aligned; cp.async.wait_group 1;", FOUND),
    ],
)
def test_groups_count_commits_of_their_own_kind(waits, expected):
    assert unfenced(COPY + assembly(waits + " bar.sync 0;"), "sm_90") == expected


def pipeline(stages, leave, waits_if="true"):
    """Each round waits, meets, refills the stage that the round before read, and reads the next."""

    def copy(stage, name):
        address = f"%{name} = getelementptr [128 x i32], ptr addrspace(3) %own, i32 {stage}\n"
        text = "cp.async.ca.shared.global [$0], [$1], 4; cp.async.commit_group;"
        return address + assembly(text, "r,l", f"ptr addrspace(3) %{name}, ptr addrspace(1) %out")

    return f"""{"".join(copy(stage, f"first{stage}") for stage in range(stages - 1))}
        br label %round
    round:
        %k = phi i32 [0, %entry], [%next, %then.end]
        %is_early = icmp ult i32 %k, 100
        {under(waits_if, assembly(f"cp.async.wait_group {leave};"))}
        {assembly("bar.sync 0;")}
        %ahead = add i32 %k, {stages - 1}
        %refilled = urem i32 %ahead, {stages}
        {copy("%refilled", "refill")}
        %current = urem i32 %k, {stages}
        %source = getelementptr [128 x i32], ptr addrspace(3) %opposite, i32 %current
        %got = load volatile i32, ptr addrspace(3) %source
        %next = add i32 %k, 1
        %again = icmp slt i32 %next, %n
        br i1 %again, label %round, label %end
    end:
        ret void"""


@pytest.mark.parametrize("stages", [2, 3, 4])
def test_a_pipeline_of_any_length_is_cleared_only_with_the_right_count(stages):
    assert verdicts(pipeline(stages, stages - 2), "barrier-unfenced", "sm_80") == CLEARED
    assert verdicts(pipeline(stages, stages - 1), "barrier-unfenced", "sm_80")[0] == ["error"]


def test_a_pipeline_that_stops_waiting_in_late_rounds_is_not_cleared():
    assert verdicts(pipeline(3, 1, waits_if="%is_early"), "barrier-unfenced", "sm_80") != CLEARED


@pytest.mark.parametrize(("beside", "expected"), [("", (["warning"], [])), (OTHER_STORE, CLEARED)])
def test_a_fence_completes_assembly_only_along_with_the_compilers_own_accesses(beside, expected):
    store = assembly("ds_write_b32 $0, $1", "v,v", "ptr addrspace(3) %own, i32 %t")
    meet = 'fence syncscope("workgroup") release\n call void @llvm.amdgcn.s.barrier()\n'
    assert unfenced(store + beside + meet) == expected


def test_syncthreads_alone_needs_no_sweep(tmp_path, monkeypatch):
    monkeypatch.delattr("irscan.analysis.sync.in_flight._Sweep")
    body = "__shared__ int s[128]; s[threadIdx.x] = 1; __syncthreads(); out[threadIdx.x] = s[127 - threadIdx.x];"
    report = scan_source(tmp_path, f"__global__ void BLOCK(128) kernel(int* out) {{ {body} }}")
    assert [each.verdict for each in report.inputs[0].kernel_results] == ["cleared"]
