"""Finds threads of one block that touch the same bytes of a buffer with no barrier between."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from irscan.analysis.global_memory.buffers import Buffer, Harm, Placed, overlapping, place, thread_limits
from irscan.analysis.global_memory.search import GlobalRace, Search
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.footprint import Relation
from irscan.analysis.memory.usage import Usage
from irscan.analysis.sync.message_passing import flag_watches
from irscan.execution.events import Access
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, CROSS, VARYING, Guard, Term, flags_of


class WithinBlock:
    def __init__(self, search: Search, buffer: Buffer, lengths: Mapping[Term, int]) -> None:
        self.search = search
        self.facts = search.facts
        self.buffer = buffer
        self.lengths = lengths
        self.values = search.values(None, lengths)

    def run(self) -> None:
        placed = place(self.buffer.accesses, self.values, lambda guard: guard.may)
        owners = {each.footprint: each.footprint.sorted_threads for each in placed}
        partners = overlapping(owners, {each.footprint for each in placed if each.access.event.writes})
        placed = [each for each in placed if each.footprint in partners]
        for position, second in enumerate(placed):
            rivals = [each for each in placed[position::-1] if each.footprint in partners[second.footprint]]
            for first, unparted in self.unparted(rivals, second.access):
                self.compare(first, second, unparted)

    def unparted(self, rivals: list[Placed], second: Access) -> Iterator[tuple[Placed, Guard]]:
        """Those that no barrier need part from `second`, each with the inputs on which none does. Latest first."""
        guards = self.facts.guards
        stretches = iter(self.facts.phases.reach(second.event.index, second.guard, -1) if rivals else ())
        stretch, when = range(second.event.index, second.event.index + 1), guards.true
        for rival in rivals:
            while rival.access.event.index < stretch.start:
                if (following := next(stretches, None)) is None:
                    return
                stretch, when = following
            if guards.both(when, guards.someone(rival.access.guard)).may:
                yield rival, when

    def compare(self, first: Placed, second: Placed, unparted: Guard) -> None:
        search, facts, a, b = self.search, self.facts, first.access, second.access
        if not next(first.footprint.meetings(second.footprint, Relation.OTHER_THREAD, facts.launch.wave), None):
            return
        if not search.is_worth_comparing(self.buffer, first, second, self.lengths):
            return
        harm, when = Harm(facts, first, second), facts.guards.both(unparted, self.needed_values(first, second))
        for relation in (Relation.OTHER_WAVE, Relation.OTHER_LANE):
            if relation is Relation.OTHER_LANE and self.lanes_are_ordered(a, b):
                return
            outcome = facts.conflicts.find(self.known(first), self.known(second), relation, when, harm)
            is_odd = False
            if isinstance(outcome, Conflict) and (usual := self.usual_inputs(outcome, unparted)) is not None:
                better = facts.conflicts.find(
                    outcome.first, outcome.second, relation, facts.guards.both(when, usual), harm
                )
                outcome, is_odd = (better, False) if isinstance(better, Conflict) else (outcome, True)
            if isinstance(outcome, Conflict):
                outcome = search.doubt(a, b, harm) or self.other_order(outcome) or outcome
            if isinstance(outcome, Conflict):
                threads, witness = (outcome.first_thread, outcome.second_thread), outcome.witness
                spreads = relation is Relation.OTHER_LANE and (
                    self.spreads(first, second) or self.spreads(second, first)
                )
                search.result.found.append(
                    GlobalRace(
                        a,
                        b,
                        *threads,
                        witness,
                        unparted,
                        is_on_data=bool(witness.assumed),
                        needs_odd_input=is_odd,
                        spreads=spreads,
                    )
                )
                return
            if outcome:
                search.leave_open(b, outcome)

    def usual_inputs(self, conflict: Conflict, unparted: Guard) -> Guard | None:
        """What callers usually ensure, if the witness does not: loops with barriers run, and lengths fill the block."""
        least = dict.fromkeys(inputs_of(unparted), 1)
        if conflict.first.event is conflict.second.event:
            least |= dict.fromkeys(thread_limits(conflict.first.guard), self.search.threads)
        model, compare = conflict.witness.model(self.search.threads, 0), self.facts.trace.terms.compare
        counts = [term for term in least if term.bits in (32, 64) and not term.grid and term.label]
        tests = [compare("sge", term.bits, term, least[term]) for term in counts]
        return None if all(map(model.holds, tests)) else reduce(self.facts.guards.both, tests)

    def known(self, side: Placed) -> Access:
        """The access with its generic addresses in place of the real ones."""
        return replace(side.access, offset=self.facts.trace.terms.known(side.footprint.starts.view(np.uint64), 64))

    def needed_values(self, first: Placed, second: Placed) -> Guard:
        """The pinned values, unless the addresses lie just as they do here whatever the block and the lengths."""
        a, b = (self.search.any_block.per_thread(each.access.offset) for each in (first, second))
        shift = a[0] - first.footprint.starts[0]
        needed = self.facts.guards.true
        if (a - first.footprint.starts != shift).any() or (b - second.footprint.starts != shift).any():
            for term in inputs_of(first.access.offset, second.access.offset):
                if term in self.values.pinned:
                    is_pinned = self.facts.trace.terms.compare("eq", term.bits, term, self.values.pinned[term])
                    needed = self.facts.guards.both(needed, is_pinned)
        return needed

    def lanes_are_ordered(self, first: Access, second: Access) -> bool:
        """By a wave barrier, or because the store cannot be issued before the wave has the value that it loads."""
        facts, earlier, later = self.facts, first.event, second.event
        if earlier is later:
            return False
        if facts.phases.wave_syncs_between(earlier, later):
            return True
        if earlier.writes or later.instruction not in facts.get(Usage).dependents(earlier.instruction):
            return False
        return facts.target.family == "amdgpu" or bool(flags_of((later.stored and later.stored()) or 0) & CROSS)

    def other_order(self, conflict: Conflict) -> str:
        facts, phases = self.facts, self.facts.phases
        first, second = conflict.first.event, conflict.second.event
        if call := next((each for each in self.search.unknown_calls if first.index < each.index < second.index), None):
            return call.doubt
        waits = [*phases.partial, *(event for event, _ in facts.get(flag_watches))]
        if any(phases.phase_of(first) <= phases.phase_of(each) <= phases.phase_of(second) for each in waits):
            return "a flag or a named barrier may order the accesses"
        if phases.has_divergent_barrier:
            sides = (first.index, conflict.first_thread), (second.index, conflict.second_thread)
            if len({phases.passed(index, thread, conflict.witness) for index, thread in sides}) > 1:
                return "threads pass different numbers of barriers"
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
        return any(flags_of(each.offset) & (BEYOND | VARYING) == BEYOND for each in late)
