"""Finds threads of one block that touch the same bytes of a buffer with no barrier between."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.buffers import Buffer, Placed, overlapping, place, thread_limits
from irscan.analysis.global_memory.search import GlobalRace, Search, doubt_about
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.memory.taint import Fate
from irscan.analysis.memory.usage import Usage
from irscan.analysis.races.inputs import Inputs, argument_of
from irscan.analysis.races.ordering import SOME_HAVE_LOADED, all_have_loaded, skipped_on_the_way_to
from irscan.analysis.races.pair import Pair, Race
from irscan.analysis.races.showing import UNEQUAL_BARRIERS, Shown, show
from irscan.analysis.sync.message_passing import flag_watches
from irscan.execution.events import Access, event_position
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, CROSS, VARYING, Guard, Term, flags_of
from irscan.symbolic.solver import MAX_QUESTION_WORK, Solver
from irscan.symbolic.witness import NoWitness

# Z3's work on one kernel, which is about a third of a second.
_MAX_SOLVER_WORK = 1_500_000


def _solver(facts: KernelFacts) -> Solver:
    launch = facts.launch
    return Solver(launch.threads, launch.wave, facts.scaled(_MAX_SOLVER_WORK), facts.scaled(MAX_QUESTION_WORK // 3))


def _stand_ins(facts: KernelFacts, first: Placed, second: Placed) -> tuple[Access, Access]:
    """The accesses at small known addresses that overlap just as the generic ones do."""
    places, positions = np.unique(
        np.concatenate((first.footprint.starts, second.footprint.starts)), return_inverse=True
    )
    size = max(first.access.size, second.access.size)
    packed = np.concatenate(([0], np.cumsum(np.minimum(np.diff(places).view(np.uint64), size)))).astype(np.uint64)
    buffer = replace(first.access.object, size=int(packed[-1]) + size)
    ours, theirs = (
        Access(side.access.event, side.access.guard, buffer, facts.trace.terms.known(starts, 64), side.access.size)
        for side, starts in zip((first, second), np.split(packed[positions], 2), strict=True)
    )
    return ours, ours if first is second else theirs


class WithinBlock:
    def __init__(self, search: Search, buffer: Buffer, lengths: Mapping[Term, int]) -> None:
        self.search = search
        self.facts = search.facts
        self.buffer = buffer
        self.lengths = lengths
        self.values = search.values(None, lengths)

    def run(self) -> None:
        placed = place(self.buffer.accesses, self.values, lambda access: access.guard.may)
        owners = {each.footprint: each.footprint.sorted_threads for each in placed}
        partners = overlapping(owners, {each.footprint for each in placed if each.access.event.writes})
        placed = [each for each in placed if each.footprint in partners]
        if placed and (barrier := skipped_on_the_way_to(self.facts, [each.access for each in placed])):
            self.search.result.open.setdefault(barrier.instruction, UNEQUAL_BARRIERS)
        search, of_access = self.search, {each.access: each for each in placed}
        for position, second in enumerate(placed):
            met = partners[second.footprint]
            rivals = (placed[n].access for n in range(position, -1, -1) if placed[n].footprint in met)
            for first, unparted in search.unparted(rivals, second.access):
                if search.pairs_left < 0 and second.access.event.instruction in search.result.open:
                    break
                self.compare(of_access[first], second, unparted)

    def compare(self, first: Placed, second: Placed, unparted: Guard) -> None:
        search, facts, a, b = self.search, self.facts, first.access, second.access
        if not first.footprint.meets(second.footprint, Relation.OTHER_THREAD, facts.launch.wave):
            return
        if not search.is_worth_comparing(self.buffer, first, second, self.lengths):
            return
        ours, theirs = _stand_ins(facts, first, second)
        for relation in (Relation.OTHER_WAVE, Relation.OTHER_LANE):
            if relation is Relation.OTHER_LANE:
                if self.needs_load(a, b) and all_have_loaded(facts, a, b):
                    return
                unparted = facts.guards.without(unparted, self.wave_syncs(a, b))
            pair = Pair(facts, ours, theirs, relation, unparted, self.needed_values(first, second), _solver)
            shown = self.decide(pair, a, b)
            if isinstance(shown, Race) and relation is Relation.OTHER_LANE and self.needs_load(a, b):
                shown = SOME_HAVE_LOADED
            if isinstance(shown, Race):
                search.result.found.append(self.described(shown, pair, first, second))
                return
            if shown:
                search.leave_open(b, shown)

    def decide(self, pair: Pair, first: Access, second: Access) -> Shown:
        """A race, why the question stays open, or None if there is none."""
        facts = self.facts
        if not pair.may_both_run or pair.harmful.are_none:
            return None
        if not any(
            pair.harmful(*each)
            for each in pair.footprints[0].meetings(pair.footprints[1], pair.relation, facts.launch.wave)
        ):
            return None
        guards = [each.guard for each in pair.sides]
        if not all(guard.is_known for guard in guards):
            question = pair.question(facts.get(Inputs).demands_on(*guards))
            if facts.get(_solver).refute(question) is NoWitness.IMPOSSIBLE:
                return None
        if doubt := doubt_about(first, second) or self.buffer.idiom(first, second):
            return doubt
        self.search.showings_left -= 1
        shown = show(pair) if self.search.showings_left >= 0 else None
        if not isinstance(shown, Race):
            return shown or NoWitness.NOT_FOUND.value
        if self.is_dropped(shown.conflict):
            return "the value that is read may have no effect where no barrier is passed"
        return self.other_order(shown.conflict) or shown

    def is_dropped(self, conflict: Conflict) -> bool:
        """Whether the value that is read changes nothing, with the arguments of the witness."""
        sides = (conflict.first.event, conflict.first_thread), (conflict.second.event, conflict.second_thread)
        reads = {event: 1 << thread for event, thread in sides if not event.writes}
        arguments = {term: value for term, value in conflict.witness.inputs.items() if argument_of(term)}
        return bool(reads and arguments) and self.search.taint.follow(reads, arguments).fate is Fate.DROPPED

    def described(self, race: Race, pair: Pair, first: Placed, second: Placed) -> GlobalRace:
        conflict, assumptions = race.conflict, [each.value for each in race.assumptions]
        if first is second and not self.has_several_writers(first.access):
            assumptions.append(f"the kernel can run with {conflict.witness.describe() or 'such inputs'}")
        is_in_wave = pair.relation is Relation.OTHER_LANE
        return GlobalRace(
            first.access,
            second.access,
            conflict.first_thread,
            conflict.second_thread,
            conflict.witness,
            pair.unparted,
            assumptions=tuple(assumptions),
            spreads=is_in_wave and (self.spreads(first, second) or self.spreads(second, first)),
            shown=race,
        )

    def has_several_writers(self, store: Access) -> bool:
        """With lengths that fill the block. In `if (t >= n - 1) *out = x`, callers launch just `n` threads."""
        threads = self.search.threads
        return (
            GenericValues(threads, dict.fromkeys(thread_limits(store.guard), threads)).possible(store.guard).bit_count()
            > 1
        )

    def needed_values(self, first: Placed, second: Placed) -> Guard:
        """The pinned values, unless the addresses lie just as they do here whatever the block and the lengths."""
        a, b = (self.search.any_block.per_thread(each.access.offset) for each in (first, second))
        shift = a[:1] - first.footprint.starts[:1]
        needed = self.facts.guards.true
        if (a - first.footprint.starts != shift).any() or (b - second.footprint.starts != shift).any():
            for term in inputs_of(first.access.offset, second.access.offset):
                if term in self.values.pinned:
                    is_pinned = self.facts.trace.terms.compare("eq", term.bits, term, self.values.pinned[term])
                    needed = self.facts.guards.both(needed, is_pinned)
        return needed

    def wave_syncs(self, first: Access, second: Access) -> Guard:
        """When something between the accesses orders the lanes of a wave."""
        guards, syncs = self.facts.guards, self.facts.phases.wave_syncs
        start, end = (bisect_left(syncs, each.event.index, key=event_position) for each in (first, second))
        return reduce(guards.either, (each.guard for each in syncs[start:end]), guards.false)

    def needs_load(self, first: Access, second: Access) -> bool:
        """Whether the second is a store that cannot be issued before the wave has the value that the first loads."""
        facts, earlier, later = self.facts, first.event, second.event
        if earlier.writes or later.instruction not in facts.get(Usage).dependents(earlier.instruction):
            return False
        return facts.target.family == "amdgpu" or bool(flags_of(later.stored() or 0) & CROSS)

    def other_order(self, conflict: Conflict) -> str:
        facts, phases = self.facts, self.facts.phases
        first, second = conflict.first.event, conflict.second.event
        if call := next((each for each in self.search.unknown_calls if first.index < each.index < second.index), None):
            return call.doubt
        waits = [*phases.partial, *(event for event, _ in facts.get(flag_watches))]
        if any(phases.phase_of(first) <= phases.phase_of(each) <= phases.phase_of(second) for each in waits):
            return "a flag or a named barrier may order the accesses"
        return ""

    def spreads(self, moving: Placed, wide: Placed) -> bool:
        """Whether one side steps through the buffer in a loop of unknown length, and the other spans several waves."""
        wave, threads = self.facts.launch.wave, wide.footprint.sorted_threads
        if threads.min() // wave == threads.max() // wave or not flags_of(wide.access.offset) & VARYING:
            return False
        instruction, offset = moving.access.event.instruction, moving.access.offset
        if flags_of(offset) & VARYING or wide.access.event.frame.loop is moving.access.event.frame.loop:
            return False
        late = (each for each in self.buffer.accesses if each.event.instruction is instruction and each.event.is_beyond)
        return any(flags_of(each.offset) & BEYOND for each in late)
