"""Phases, and the order in which the race search sees accesses, on small IR."""

import small_kernels

from irscan.analysis.sync.schedule import Loop, Sync, by_barrier_count, schedule
from irscan.execution.events import Access
from irscan.symbolic.model import inputs_of
from irscan.symbolic.witness import Witness

STORE = "store i32 0, ptr addrspace(3) @lds"
BARRIER = "call void @llvm.amdgcn.s.barrier()"


def facts_of(*lines):
    return small_kernels.facts_of("\n".join([*lines, "ret void"]))


def guarded(test, *body):
    return [f"%c = icmp {test}", "br i1 %c, label %then, label %end", "then:", *body, "br label %end", "end:"]


def stores(facts):
    return [access.event for access in facts.lds_accesses]


def steps_of(facts):
    return schedule(facts.trace, facts.lds_accesses, {each: Sync.of(each) for each in facts.phases.barriers})


def test_each_barrier_ends_a_phase():
    facts = facts_of(STORE, STORE, BARRIER, STORE, BARRIER, BARRIER, STORE)
    assert [facts.phases.phase_of(each) for each in stores(facts)] == [0, 0, 1, 3]
    assert not facts.phases.has_divergent_barrier


def test_only_the_wait_of_a_split_barrier_ends_one():
    signal, wait = "call void @llvm.amdgcn.s.barrier.signal(i32 -1)", "call void @llvm.amdgcn.s.barrier.wait(i16 -1)"
    facts = facts_of(STORE, signal, STORE, wait, STORE)
    assert [facts.phases.phase_of(each) for each in stores(facts)] == [0, 0, 1]


def test_an_access_reaches_past_a_barrier_on_the_inputs_that_skip_it():
    facts = facts_of(STORE, *guarded("eq i32 %n, 7", BARRIER), STORE, BARRIER, STORE)
    first, second, third = stores(facts)
    (_, always), (beyond, sometimes) = facts.phases.reach(first.index, first.guard, 1)
    assert always is facts.guards.true and second.index in beyond and third.index not in beyond
    (n,) = inputs_of(sometimes)
    assert [Witness({n: value}).model(128, 0).holds(sometimes) for value in (6, 7)] == [True, False]
    assert [facts.phases.passed(third.index, 0, Witness({n: value})) for value in (6, 7)] == [1, 2]


def test_a_fence_orders_the_lanes_of_an_amd_wave_but_ends_no_phase():
    facts = facts_of(STORE, STORE, 'fence syncscope("wavefront") acq_rel', STORE)
    first, second, third = stores(facts)
    assert not facts.phases.wave_syncs_between(first, second) and facts.phases.wave_syncs_between(second, third)
    assert facts.phases.phase_of(third) == 0


def test_a_wave_that_skips_a_barrier_stays_in_the_phase_before_it():
    facts = facts_of(*guarded("ult i32 %t, 64", BARRIER), STORE)
    assert facts.phases.has_divergent_barrier
    early, barrier, late, _ = by_barrier_count(steps_of(facts), facts.guards, 64)
    assert (early.guard.may, late.guard.may) == (facts.phases.wave_of(64), facts.phases.wave_of(0))
    assert isinstance(barrier, Sync)


def test_barriers_are_not_counted_where_an_input_decides_who_passes():
    facts = facts_of(*guarded("ult i32 %t, %n", BARRIER), STORE)
    assert by_barrier_count(steps_of(facts), facts.guards, 64) is None


def test_a_loop_of_unknown_length_ends_in_one_round_that_stands_for_the_rest():
    head = ["br label %loop", "loop:", "%i = phi i32 [0, %entry], [%next, %loop]"]
    tail = ["%next = add i32 %i, 1", "%c = icmp ult i32 %next, %n", "br i1 %c, label %loop, label %end", "end:"]
    steps = steps_of(facts_of(*head, STORE, BARRIER, *tail, STORE))
    assert [type(each) for each in steps] == [Access, Sync] * 2 + [Loop, Access]
    assert [type(each) for each in steps[-2].steps] == [Access, Sync] and steps[-2].synchronizes
