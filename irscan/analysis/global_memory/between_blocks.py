"""Finds threads of neighbouring blocks that touch the same bytes of a buffer."""

from collections.abc import Mapping

import numpy as np

from irscan.analysis.global_memory.buffers import Buffer, Harm, Placed, overlapping, place
from irscan.analysis.global_memory.search import GlobalRace, Search, doubt_about
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.races.pair import Assumption
from irscan.analysis.races.showing import DATA_PICKS_WRITERS, MAY_BE_EQUAL
from irscan.execution.events import MemoryObject
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, DATA, Grid, Guard, Term, flags_of
from irscan.symbolic.witness import NoWitness, Witness


class BetweenBlocks:
    """Compares the first block with its neighbour along one axis."""

    def __init__(self, search: Search, buffer: Buffer, axis: int, lengths: Mapping[Term, int]) -> None:
        self.search = search
        self.facts = search.facts
        self.buffer = buffer
        self.axis = axis
        self.lengths = lengths
        self.blocks = search.values(None, lengths), search.values(axis, lengths)

    def run(self) -> None:
        if self.is_per_block(self.buffer.object):
            return
        accesses = [each for each in self.buffer.accesses if not flags_of(each.offset) & DATA]
        sides = [place(accesses, values, values.running) for values in self.blocks]
        owners = {
            each.footprint: np.full(len(each.footprint.sorted_starts), block)
            for block, side in enumerate(sides)
            for each in side
        }
        written = {each.footprint for side in sides for each in side if each.access.event.writes}
        partners = overlapping(owners, written)
        ours, theirs = ([each for each in side if each.footprint in partners] for side in sides)
        for neighbour in theirs:
            for own in ours:
                if own.footprint in partners[neighbour.footprint]:
                    self.compare(*sorted((own, neighbour), key=lambda each: each.access.event.index))

    def is_per_block(self, buffer: MemoryObject) -> bool:
        """As the buffer at a pointer that was loaded from a table of batches is."""
        base = self.facts.trace.values.algebra.base_of(buffer)
        return base is not None and self.differs(base)

    def differs(self, value: Term) -> bool:
        ours, theirs = (values.per_thread(value) for values in self.blocks)
        return bool(value.flags & (DATA | BEYOND)) or bool((ours != theirs).any())

    def compare(self, first: Placed, second: Placed) -> None:
        search, a, b = self.search, first.access, second.access
        if any(a.event.index < index < b.event.index for index in search.grid_barriers):
            return
        if not search.is_worth_comparing(self.buffer, first, second, self.lengths):
            return
        if not (self.may_run(first) and self.may_run(second)):
            return
        harm = Harm(self.facts, first, second)
        meetings = first.footprint.meetings(second.footprint, Relation.ANY, self.facts.launch.wave)
        pairs = list(meetings)
        harmful = [pair for pair in pairs if harm(*pair)]
        if not harmful:
            stored = [each.event.stored() for each in (a, b)] if pairs else []
            if None not in stored and any(flags_of(each or 0) & DATA for each in stored):
                search.leave_open(b, MAY_BE_EQUAL)
            return
        is_on_data = self.is_chosen_by_data(a.guard) or self.is_chosen_by_data(b.guard)
        doubt = doubt_about(a, b) or self.buffer.idiom(a, b)
        if doubt := doubt or next((each.doubt for each in search.unknown_calls), ""):
            search.leave_open(b, doubt)
        elif harm.may_store_alike:
            search.leave_open(b, MAY_BE_EQUAL)
        elif is_on_data and a.event.writes and b.event.writes:
            search.leave_open(b, DATA_PICKS_WRITERS)
        elif found := next(
            filter(None, (self.witness(first, second, pair) for pair in (harmful[0], harmful[-1]))), None
        ):
            (ours, theirs), witness = found
            blocks = self.blocks.index(first.values), self.blocks.index(second.values)
            true, assumed = self.facts.guards.true, (Assumption.DATA.value,) if is_on_data else ()
            search.result.found.append(GlobalRace(a, b, ours, theirs, witness, true, self.axis, blocks, assumed))
        else:
            search.leave_open(b, NoWitness.NOT_FOUND.value)

    def may_run(self, side: Placed) -> bool:
        """In its block, of a grid that has both. `if (gridDim.x == 1)` does not."""
        guard, terms = side.access.guard, self.facts.trace.terms
        if not any(each.grid for each in inputs_of(guard)):
            return True
        index, count = self.search.indices[self.axis], terms.grid_value(Grid.BLOCK_COUNT, self.axis)
        place = terms.guards.both(
            terms.compare("eq", 32, index, side.values.pinned[index]), terms.compare("ugt", 32, count, 1)
        )
        return not self.search.witnesses.is_impossible(terms.guards.both(guard, place))

    def is_chosen_by_data(self, guard: Guard) -> bool:
        """Whether it tests a value that each block loads, or works out, for itself."""
        loaded = (each for each in inputs_of(guard) if not each.grid)
        return bool(guard.flags & DATA) or any(map(self.differs, loaded))

    def witness(self, first: Placed, second: Placed, pair: tuple[int, int]) -> tuple[tuple[int, int], Witness] | None:
        """One block after the other, with the second keeping the inputs that the first needs."""
        sides = [(first, pair[0]), (second, pair[1])]
        self.search.showings_left -= 1
        if self.search.showings_left < 0:
            return None
        for order in (sides, sides[::-1]):
            shared: dict[Term, int] = {}
            for side, thread in order:
                found = self.search.witnesses.find([(side.access.guard, thread)], fixed=shared | side.values.pinned)
                if not isinstance(found, Witness):
                    break
                shared = {term: value for term, value in found.inputs.items() if not term.is_block_index}
            else:
                return pair, Witness(shared)
        return None
