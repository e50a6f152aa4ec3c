"""What `barrier-unbalanced` may clear, and what it must leave open."""

import pytest
from small_kernels import assembly, facts_of, verdicts

from irscan.execution.events import WORKGROUP

ROLES = """%low = icmp ult i32 %t, 64
    br i1 %low, label %producer, label %consumer
producer:
    {} ret void
consumer:
    {} ret void"""


def balance(body, arch):
    return verdicts(body, "barrier-unbalanced", arch)


@pytest.mark.parametrize(
    ("producer", "consumer", "is_cleared"),
    [
        ("bar.arrive 1, 128;", "bar.sync 1, 128;", True),
        ("bar.arrive 1, 128;", "bar.sync 1;", True),
        ("bar.sync 1, 64;", "bar.sync 2, 64;", True),
        ("bar.arrive 1, 128; bar.sync 2, 128;", "bar.sync 1, 128; bar.arrive 2, 128;", True),
        ("bar.arrive 1, 128;", "bar.sync 1, 128; bar.sync 1, 128;", False),
        ("bar.arrive 1, 96;", "bar.sync 1, 128;", False),
        ("bar.arrive 1, COUNT;", "bar.sync 1, COUNT;", False),
    ],
)
def test_a_named_barrier_is_cleared_only_if_its_arrivals_add_up(producer, consumer, is_cleared):
    outcome = balance(ROLES.format(assembly(producer), assembly(consumer)), "sm_80")
    assert (outcome == ([], [])) == is_cleared


@pytest.mark.parametrize("other_half", [assembly("my_wait"), assembly("s_barrier_wait ID")])
def test_something_unknown_may_be_the_missing_half(other_half):
    signal = assembly("s_barrier_signal -1")
    assert balance(signal + "ret void", "gfx1200") == (["error"], [])
    severities, reasons = balance(signal + other_half + "ret void", "gfx1200")
    assert (severities, len(reasons)) == ([], 1)


def test_a_cluster_barrier_that_depends_on_the_block_is_undecided_without_the_clusters_size():
    body = """%block = call i32 @llvm.amdgcn.workgroup.id.x()
        %is_needed = icmp ult i32 %block, %n
        br i1 %is_needed, label %meet, label %end
    meet:
        call void @llvm.amdgcn.s.cluster.barrier()
        br label %end
    end:
        ret void"""
    assert balance(body, "gfx1250") == ([], ["the workgroups of a cluster may not all reach the barrier"])


def test_a_ptx_barrier_is_split_by_the_number_that_each_thread_gives():
    facts = facts_of("%half = lshr i32 %t, 6\n" + assembly("bar.sync $0;", "r", "i32 %half") + "ret void", "sm_80")
    assert [(each.id, each.number, each.guard.may.bit_length()) for each in facts.phases.all_barriers] == [
        (WORKGROUP, 0, 64),
        (WORKGROUP, 1, 128),
    ]


def test_a_count_of_the_whole_block_makes_the_workgroups_barrier():
    facts = facts_of(assembly("bar.sync 3, 128; bar.sync 3, 64;") + "ret void", "sm_80")
    assert [each.id for each in facts.phases.all_barriers] == [WORKGROUP, 3]


def skewed_loop(signals_if):
    """Each round waits for the signal of the round before."""
    return f"""{assembly("s_barrier_signal -1")}
        br label %round
    round:
        %k = phi i32 [0, %entry], [%next, %latch]
        {assembly("s_barrier_wait -1")}
        %next = add i32 %k, 1
        %again = icmp slt i32 %next, %n
        %is_usual = icmp ne i32 %k, 100
        %usually = and i1 %again, %is_usual
        br i1 {signals_if}, label %signal, label %latch
    signal:
        {assembly("s_barrier_signal -1")}
        br label %latch
    latch:
        br i1 %again, label %round, label %end
    end:
        ret void"""


def test_a_split_barrier_is_followed_through_the_late_rounds_of_a_loop():
    assert balance(skewed_loop("%again"), "gfx1200") == ([], [])
    assert balance(skewed_loop("%usually"), "gfx1200") != ([], [])
