"""What may order two accesses other than a barrier of the whole block."""

from collections.abc import Iterable

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.benign import stored_by
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.usage import observations
from irscan.analysis.races.inputs import Inputs
from irscan.analysis.races.pair import kernel_solver
from irscan.execution.events import Access, Barrier, MemoryEvent, MemoryObject
from irscan.execution.loads import Loaded
from irscan.symbolic.model import terms_in
from irscan.symbolic.nodes import VARYING, Guard, Term
from irscan.symbolic.solver import Question
from irscan.symbolic.witness import NoWitness

SOME_HAVE_LOADED = "a store needs a value that only some of its lanes have loaded"


def lanes_keep_order(facts: KernelFacts, first: Access, second: Access) -> bool:
    """The lanes of an AMD wave run in step, so all that matters there is that the compiler keeps the order."""
    if first is second or facts.target.family != "amdgpu":
        return False
    if first.event.is_volatile and second.event.is_volatile:
        return True
    return needs_result(facts, first, second) and all_have_loaded(facts, first, second)


def all_have_loaded(facts: KernelFacts, load: Access, store: Access) -> bool:
    """Lanes that go round the load wait for no value, so the compiler may let them store before the others load."""
    guards = facts.guards
    return not guards.without(guards.both(store.event.guard, guards.someone(load.event.guard)), load.event.guard).may


def needs_result(facts: KernelFacts, load: Access, store: Access) -> bool:
    """Whether the value, the address or the guard of a store depends on what an earlier load found."""
    if load.event.writes or load.event.index >= store.event.index:
        return False
    linear, time = facts.footprints.linear, load.event.frame.time(load.event.instruction)
    since, start = facts.trace.values.memory.changes.last(load.object, time), linear(load.offset)

    def is_result(term: Term) -> bool:
        if term.identity != Loaded(load.object, since) or (place := linear(term.args[0])).factors != start.factors:
            return False
        distance = facts.trace.terms.binary("sub", 64, place.known, start.known)
        return isinstance(distance, int) and distance < load.size

    return any(map(is_result, terms_in([stored_by(store.event) or 0, store.offset, store.guard])))


class Flags:
    """Flags, locks and named barriers, by which threads wait for each other in ways that are not followed."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        opaque = [each.event for each in facts.lds_accesses if each.event.size is None and each.event.kind == "update"]
        self._unknown_phases = {facts.phases.phase_of(event) for event in (*facts.phases.partial, *opaque)}

    def may_order(self, conflict: Conflict) -> bool:
        phases, first, second = self._facts.phases, conflict.first.event, conflict.second.event
        if {phases.phase_of(first), phases.phase_of(second)} & self._unknown_phases:
            return True
        ours, theirs = (conflict.first, conflict.first_thread), (conflict.second, conflict.second_thread)
        return self._may_hand_over(*ours, *theirs) or self._may_hand_over(*theirs, *ours)

    def _may_hand_over(self, before: Access, giver: int, after: Access, taker: int) -> bool:
        """Whether one wave may look at a flag before its access, which the other writes after its own."""
        facts, phases = self._facts, self._facts.phases
        start = min(phases.phase_of(before.event), phases.phase_of(after.event))
        for look, steering in facts.get(observations):
            is_racing = look is after.event
            if (
                look.index > after.event.index
                or phases.phase_of(look) < start
                or not look.guard.may & phases.wave_of(taker)
            ):
                continue
            if is_racing and not (before.event.is_volatile or steering.is_spin):
                continue
            flags = {access.object for access in look.accesses}
            # A volatile reduction compares its own elements, and waits for nothing.
            if not (steering.is_spin or look.order) and flags == {after.object} and self._is_element(look):
                continue
            if any(self._signals(event, before.event, giver) for flag in flags for event in self._writes_to(flag)):
                return True
        return False

    def _is_element(self, look: MemoryEvent) -> bool:
        return any(isinstance(access.offset, Term) and access.offset.flags & VARYING for access in look.accesses)

    def _writes_to(self, flag: MemoryObject) -> list[MemoryEvent]:
        accesses = self._facts.lds_arrays if flag.space == "lds" else self._facts.written_buffers
        return [access.event for access in accesses.get(flag, ()) if access.event.writes]

    def _signals(self, write: MemoryEvent, access: MemoryEvent, thread: int) -> bool:
        return write.index >= access.index and bool(write.guard.may & self._facts.phases.wave_of(thread))


def skipped_barrier(facts: KernelFacts) -> Barrier | None:
    return skipped_on_the_way_to(facts, facts.lds_accesses)


def skipped_on_the_way_to(facts: KernelFacts, targets: Iterable[Access]) -> Barrier | None:
    """A barrier that one wave may pass while a thread of another goes round it to a later one of these accesses."""
    guards = facts.guards
    firsts: dict[Guard, Barrier] = {}
    for barrier in facts.phases.barriers:
        if barrier.guard.flags & VARYING:
            firsts.setdefault(barrier.guard, barrier)
    accesses, later = list(targets), guards.false
    for barrier in reversed(firsts.values()):
        while accesses and accesses[-1].event.index > barrier.index:
            later = guards.either(later, accesses.pop().event.guard)
        skipping = guards.without(later, barrier.guard)
        if guards.both(guards.someone(barrier.guard), skipping).may:
            for_all = facts.get(Inputs).demands_on(barrier.guard, skipping)
            question = Question((barrier.guard, skipping), in_one_wave=False, for_all=for_all)
            is_known = barrier.guard.must and skipping.must
            if is_known or facts.get(kernel_solver).refute(question) is not NoWitness.IMPOSSIBLE:
                return barrier
    return None
