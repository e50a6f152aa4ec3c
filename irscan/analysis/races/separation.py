"""The pairs of accesses that each barrier keeps apart, and the barriers that keep none apart."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.races.ordering import skipped_barrier
from irscan.analysis.races.pair import Pair
from irscan.analysis.races.search import races
from irscan.analysis.races.sweep import Rivals, Sweep
from irscan.analysis.sync.schedule import Sync, schedule
from irscan.execution.events import (
    Access,
    Barrier,
    Call,
    Event,
    MemoryEvent,
    MemoryObject,
    access_position,
    event_position,
)
from irscan.ir.model import Instruction

# Pairs of accesses that are compared for one barrier. With more, it counts as needed.
_MAX_COMPARISONS = 2_000
_OTHER = Relation.OTHER_THREAD


@dataclass
class Separation:
    pairs: list[tuple[Access, Access]] = field(default_factory=list)
    """Accesses of different threads that would race without this barrier; one for each two instructions."""
    is_complete: bool = True
    """False if it may order more than these."""


class _Enough(Exception):
    pass


def _shared_accesses(facts: KernelFacts) -> list[Access]:
    """In the order of the trace."""
    in_buffers = [access for each in facts.written_buffers.values() for access in each]
    return sorted([*facts.lds_accesses, *in_buffers], key=access_position)


def _is_plain(facts: KernelFacts) -> bool:
    """Whether whole barriers are all that orders threads, and known accesses all that they order."""
    if any(barrier.kind != "barrier" for barrier in facts.phases.all_barriers) or facts.phases.partial:
        return False
    for event in facts.trace.events:
        if isinstance(event, Call) and (event.is_unknown or event.writes_global):
            return False
        if isinstance(event, MemoryEvent):
            may_signal = event.space == "global" and event.writes and (event.order or event.is_volatile)
            if may_signal or event.counter or event.size is None:
                return False
    some_lds = facts.trace.values.algebra.some_lds
    return some_lds not in facts.lds_arrays and facts.get(skipped_barrier) is None


def _surroundings(facts: KernelFacts, removed: Collection[Instruction], tested: list[Barrier]) -> range:
    """The part of the trace round the tested barriers, out to the nearest remaining ones that everyone passes."""
    ends, start, stop = facts.phases.ends, 0, len(facts.trace.events)

    def parts_all(end: Barrier) -> bool:
        is_whole = end.kind == "barrier" and end.guard is facts.guards.true and not end.is_beyond
        return is_whole and end.instruction not in removed

    for phase in range(facts.phases.phase_of(tested[0]) - 1, -1, -1):
        if parts_all(ends[phase]):
            start = ends[phase].index
            break
    for phase in range(facts.phases.phase_of(tested[-1]), len(ends)):
        if parts_all(ends[phase]):
            stop = ends[phase].index
            break
    return range(start, stop)


def _sweep_without(
    facts: KernelFacts, removed: Collection[Instruction], tested: list[Barrier], take: Callable[[Pair], None]
) -> bool:
    """Hands over the pairs that may meet with only removed barriers between; False if that was cut short.

    Only those round `tested`, which are among the removed barriers, are sure to be looked at.
    """
    stretch, shared = _surroundings(facts, removed, tested), facts.get(_shared_accesses)
    barriers = [each for each in facts.phases.barriers if each.index in stretch]
    gone = [each for each in barriers if each.instruction in removed]
    indices, has_late = [each.index for each in gone], any(each.is_beyond for each in gone)
    left = facts.scaled(_MAX_COMPARISONS)

    def is_behind_kept_barrier(access: Access) -> bool:
        phase = facts.phases.phase_of(access.event)
        if not phase or (has_late and access.event.is_beyond):
            return False
        end = facts.phases.ends[phase - 1]
        is_kept = end.instruction not in removed and end.kind == "barrier"
        return is_kept and not facts.guards.without(access.guard, end.guard).may

    def visit(second: Access, rivals: Iterator[Rivals]) -> None:
        nonlocal left
        if second.event.index < indices[0] or is_behind_kept_barrier(second):
            return
        footprint, passed = facts.footprints(second), bisect_right(indices, second.event.index)
        for group in rivals:
            left -= not footprint.is_comparable(group.footprint)
            if left < 0:
                raise _Enough
            if facts.conflicts.are_apart(group.footprint, footprint, _OTHER):
                continue
            for first in reversed(group.accesses):
                if first.event.index < indices[passed - 1] or (has_late and first.event.is_beyond):
                    left -= 1
                    take(Pair(facts, first, second, _OTHER, group.unparted, facts.guards.true))

    syncs: dict[Event, Sync] = {each: Sync.of(each) for each in barriers if each.instruction not in removed}
    start, stop = (bisect_left(shared, end, key=access_position) for end in (stretch.start, stretch.stop))
    accesses = shared[start:stop]
    try:
        Sweep(facts.trace.terms, facts.footprints, visit).run(schedule(facts.trace, accesses, syncs))
    except _Enough:
        return False
    return True


def _separation(facts: KernelFacts, runs: list[Barrier]) -> Separation:
    result = Separation(is_complete=facts.get(_is_plain))
    conflicts = [race.conflict for race in facts.get(races).found]
    known = {(each.first.event.instruction, each.second.event.instruction) for each in conflicts}

    def take(pair: Pair) -> None:
        key = pair.first.event.instruction, pair.second.event.instruction
        if key in known or not pair.may_both_run:
            return
        outcome = facts.conflicts.find(*pair.sides, _OTHER, None, pair.harmful)
        if isinstance(outcome, Conflict):
            known.add(key)
            result.pairs.append((pair.first, pair.second))
        elif outcome:
            result.is_complete = False

    is_whole = _sweep_without(facts, [runs[0].instruction], runs, take)
    return Separation(result.pairs, result.is_complete and is_whole)


def separated_pairs(facts: KernelFacts) -> dict[Instruction, Separation]:
    """For each barrier of the whole block, what it alone separates: of two in a row, neither separates anything."""
    runs: dict[Instruction, list[Barrier]] = {}
    for barrier in facts.phases.barriers:
        runs.setdefault(barrier.instruction, []).append(barrier)
    return {instruction: _separation(facts, own) for instruction, own in runs.items()}


def _by_phase(facts: KernelFacts) -> dict[int, dict[tuple[MemoryObject, bool, Footprint], None]]:
    phases: dict[int, dict[tuple[MemoryObject, bool, Footprint], None]] = {}
    for access in facts.lds_accesses:
        kind = access.object, access.event.writes, facts.footprints(access).outline
        phases.setdefault(facts.phases.phase_of(access.event), {})[kind] = None
    return phases


def _parts_neighbours(facts: KernelFacts, barrier: Barrier) -> bool:
    """A quick look, which finds nearly every barrier needed."""
    phase, by_phase = facts.phases.phase_of(barrier), facts.get(_by_phase)
    left = facts.scaled(_MAX_COMPARISONS)
    for array, writes, footprint in by_phase.get(phase + 1, ()):
        for other_array, other_writes, other in by_phase.get(phase, ()):
            if array is other_array and (writes or other_writes) and footprint.may_share_bytes(other):
                left -= 1
                if left < 0 or not facts.conflicts.are_apart(other, footprint, _OTHER):
                    return True
    return False


def _refuse(pair: Pair) -> None:
    if pair.may_both_run:
        raise _Enough


def redundant_barriers(facts: KernelFacts, statement_of: Callable[[Barrier], object]) -> Iterator[Barrier]:
    """One barrier of each statement that can go from a kernel without races. They can also go all together."""
    if facts.get(races).found or facts.get(races).open:
        return
    needed: set[Instruction] = set()
    for barrier in facts.phases.barriers:
        if barrier.instruction not in needed and _parts_neighbours(facts, barrier):
            needed.add(barrier.instruction)
    if all(each.instruction in needed for each in facts.phases.barriers) or not facts.get(_is_plain):
        return
    statements: dict[object, list[Barrier]] = {}
    for barrier in facts.phases.barriers:
        statements.setdefault(statement_of(barrier), []).append(barrier)
    doubted = [each for each in statements.values() if not any(barrier.instruction in needed for barrier in each)]
    # Between conditional barriers a sweep covers the whole trace, so one for each would take quadratic time.
    if len(doubted) > 1 and _can_go(facts, [barrier for each in doubted for barrier in each], set()):
        yield from [each[0] for each in doubted]
        return
    removed: set[Instruction] = set()
    for statement in doubted:
        if _can_go(facts, statement, removed):
            removed.update(barrier.instruction for barrier in statement)
            yield statement[0]


def _can_go(facts: KernelFacts, tested: list[Barrier], removed: set[Instruction]) -> bool:
    gone = removed | {barrier.instruction for barrier in tested}
    return _sweep_without(facts, gone, sorted(tested, key=event_position), _refuse)
