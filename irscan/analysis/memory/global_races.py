"""Finds accesses to global memory by different threads that touch the same bytes with nothing to order them.

Addresses meet only if they do for every stride and offset (see `generic`), so an index that comes from data meets
nothing but itself.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.buffers import Buffer, Harm, Placed, buffers, overlapping, place, thread_limits
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.footprint import Relation
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.usage import Usage
from irscan.analysis.sync.message_passing import flag_watches
from irscan.execution.events import CLUSTER, Access, Call, MemoryObject
from irscan.ir.model import Instruction
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, CROSS, DATA, VARYING, Grid, Guard, Term, flags_of
from irscan.symbolic.witness import NoWitness, Witness, find_witness

# Pairs of accesses whose addresses do meet. Each can cost a search for inputs; real kernels have a few dozen at most.
_MAX_PAIRS = 200
# One missing barrier makes many pairs race, and a few show it.
_MAX_RACES_PER_BUFFER = 3
# Any difference between two addresses that is not a multiple of an unknown lies below this.
_MAX_KNOWN_DISTANCE = 1 << 40

_TOO_MANY = "the kernel has too many pairs of accesses to compare"
_DATA_DECIDES = "data decides which threads write"
_SAME_VALUE = "threads may or may not store the same value"
_OTHER_ORDER = "a flag or a named barrier may order the accesses"


@dataclass(frozen=True)
class GlobalRace:
    """With the inputs of `witness`, the two threads touch the same bytes."""

    first: Access
    second: Access
    first_thread: int
    second_thread: int
    witness: Witness
    unparted: Guard
    """The inputs on which no barrier lies between the accesses."""
    axis: int | None = None
    """If the threads belong to different blocks, the axis along which these are neighbours."""
    blocks: tuple[int, int] = (0, 0)
    """Where along that axis they lie."""
    is_on_data: bool = False
    """Whether it takes data that the witness does not give."""
    needs_odd_input: bool = False
    """Whether it takes a count of zero, or a length below the block size that lets spare threads in."""
    spreads: bool = False
    """Whether the threads share a wave, but later iterations of a loop move on to the other waves."""


@dataclass
class GlobalRaces:
    found: list[GlobalRace] = field(default_factory=list)
    open: dict[Instruction, str] = field(default_factory=dict)


class _Search:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.threads = facts.launch.threads
        self.result = GlobalRaces()
        self.pairs_left = facts.scaled(_MAX_PAIRS)
        self.axes = sorted(facts.sites.axes_read("block_id", "global_id"))
        self.indices = [facts.trace.terms.grid_value(Grid.BLOCK_INDEX, axis) for axis in range(3)]
        self.any_block = GenericValues(self.threads, {})
        self._values: dict[frozenset[tuple[Term, int]], GenericValues] = {}

    def values(self, axis: int | None, lengths: Mapping[Term, int]) -> GenericValues:
        """Those of the first block, or of its neighbour along `axis`."""
        pinned = {index: int(each == axis) for each, index in enumerate(self.indices)} | dict(lengths)
        key = frozenset(pinned.items())
        if key not in self._values:
            self._values[key] = GenericValues(self.threads, pinned, late=1)
        return self._values[key]

    def leave_open(self, access: Access, reason: str) -> None:
        self.result.open.setdefault(access.event.instruction, reason)

    def is_worth_comparing(self, buffer: Buffer, first: Access, second: Access, is_in_block: bool) -> bool:
        known = [
            each
            for each in self.result.found
            if each.first.object is buffer.object and (each.axis is None) == is_in_block
        ]
        if len(known) >= _MAX_RACES_PER_BUFFER or not buffer.may_collide(first, second):
            return False
        if any(each.second.event.instruction is second.event.instruction and self.is_settled(each) for each in known):
            return False
        self.pairs_left -= 1
        if self.pairs_left < 0:
            self.leave_open(second, _TOO_MANY)
        return self.pairs_left >= 0

    def is_settled(self, race: GlobalRace) -> bool:
        """Whether no other partner could make a stronger case."""
        wave = self.facts.launch.wave
        is_apart = race.axis is not None or race.spreads or race.first_thread // wave != race.second_thread // wave
        return is_apart or self.threads <= wave

    @staticmethod
    def is_limited(access: Access, lengths: Mapping[Term, int]) -> bool:
        """Whether threads keep within these lengths. Where they do not, the launch must, and sizes are not free."""
        return not flags_of(access.offset) & VARYING or not thread_limits(access.guard).isdisjoint(lengths)

    def doubt(self, first: Access, second: Access, harm: Harm) -> str:
        """Why accesses that meet may be no race after all; empty if there is no such reason."""
        if (flags_of(first.offset) | flags_of(second.offset)) & BEYOND:
            return NoWitness.BEYOND.value
        if harm.may_store_alike:
            return _SAME_VALUE
        is_chosen = all(each.event.writes and _is_chosen_by_data(each.guard) for each in (first, second))
        return _DATA_DECIDES if is_chosen else ""

    @cached_property
    def unknown_calls(self) -> list[Call]:
        return [event for event in self.facts.trace.events if isinstance(event, Call) and event.is_unknown]


class _WithinBlock:
    def __init__(self, search: _Search, buffer: Buffer, lengths: Mapping[Term, int]) -> None:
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
        if self.lengths and not (search.is_limited(a, self.lengths) and search.is_limited(b, self.lengths)):
            return
        if not search.is_worth_comparing(self.buffer, a, b, is_in_block=True):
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
            return _OTHER_ORDER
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


class _BetweenBlocks:
    """Compares the first block with its neighbour along one axis."""

    def __init__(self, search: _Search, buffer: Buffer, axis: int, lengths: Mapping[Term, int]) -> None:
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
        sides = [place(accesses, values, values.possible) for values in self.blocks]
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
        if self.lengths and not (search.is_limited(a, self.lengths) and search.is_limited(b, self.lengths)):
            return
        if not search.is_worth_comparing(self.buffer, a, b, is_in_block=False):
            return
        harm, is_rival = Harm(self.facts, first, second), self.rivalry(first, second)
        meetings = first.footprint.meetings(second.footprint, Relation.ANY, self.facts.launch.wave)
        pairs = [pair for pair in meetings if is_rival(*pair)]
        harmful = [pair for pair in pairs if harm(*pair)]
        if not harmful:
            stored = [each.event.stored() for each in (a, b) if each.event.stored] if pairs else []
            if len(stored) == 2 and any(flags_of(each or 0) & DATA for each in stored):
                search.leave_open(b, _SAME_VALUE)
            return
        is_on_data = self.is_chosen_by_data(a.guard) or self.is_chosen_by_data(b.guard)
        if doubt := search.doubt(a, b, harm) or next((each.doubt for each in search.unknown_calls), ""):
            search.leave_open(b, doubt)
        elif is_on_data and a.event.writes and b.event.writes:
            search.leave_open(b, _DATA_DECIDES)
        elif found := next(
            filter(None, (self.witness(first, second, pair) for pair in (harmful[0], harmful[-1]))), None
        ):
            (ours, theirs), witness = found
            blocks = self.blocks.index(first.values), self.blocks.index(second.values)
            true = self.facts.guards.true
            search.result.found.append(GlobalRace(a, b, ours, theirs, witness, true, self.axis, blocks, is_on_data))
        else:
            search.leave_open(b, NoWitness.NOT_FOUND.value)

    def rivalry(self, first: Placed, second: Placed) -> "_Rivalry":
        guards = self.facts.guards
        tests = [test for test in tests_in(first.access.guard) & tests_in(second.access.guard) if test.op == "eq"]
        needed = [
            test
            for test in tests
            if not any(guards.without(each.access.guard, guards.literal(test)).may for each in (first, second))
        ]
        return _Rivalry([(first.values.difference(test), second.values.difference(test)) for test in needed])

    def is_chosen_by_data(self, guard: Guard) -> bool:
        """Whether it tests a value that each block loads, or works out, for itself."""
        loaded = (each for each in inputs_of(guard) if not each.grid)
        return bool(guard.flags & DATA) or any(map(self.differs, loaded))

    def witness(self, first: Placed, second: Placed, pair: tuple[int, int]) -> tuple[tuple[int, int], Witness] | None:
        """One block after the other, with the second keeping the inputs that the first needs."""
        sides = [(first, pair[0]), (second, pair[1])]
        for order in (sides, sides[::-1]):
            shared: dict[Term, int] = {}
            for side, thread in order:
                found = find_witness(
                    self.facts.guards, [(side.access.guard, thread)], fixed=shared | side.values.pinned
                )
                if not isinstance(found, Witness):
                    break
                shared = {term: value for term, value in found.inputs.items() if not term.is_block_index}
            else:
                return pair, Witness(shared)
        return None


@dataclass(frozen=True)
class _Rivalry:
    """Tells whether two threads of different blocks can both pass tests such as `index == n - 1`."""

    differences: list[tuple[np.ndarray, np.ndarray]]

    def __call__(self, ours: int, theirs: int) -> bool:
        return not any(0 < abs(int(a[ours]) - int(b[theirs])) < _MAX_KNOWN_DISTANCE for a, b in self.differences)


def _is_chosen_by_data(guard: Guard) -> bool:
    return any(test.flags & DATA and test.flags & VARYING for test in tests_in(guard))


def _blocks_are_ordered(facts: KernelFacts) -> bool:
    """Whether blocks wait for each other. `fence-scope` judges what they hand over."""
    has_flag = any(event.space == "global" for event, _ in facts.get(flag_watches))
    return has_flag or any(barrier.id == CLUSTER for barrier in facts.phases.all_barriers)


def global_races(facts: KernelFacts) -> GlobalRaces:
    written = [each for each in buffers(facts) if each.accesses]
    if not written:
        return GlobalRaces()
    search, threads = _Search(facts), facts.launch.threads
    grid = facts.launch.grid or (None, None, None)
    axes = [] if _blocks_are_ordered(facts) else [axis for axis in search.axes if grid[axis] != 1]
    for buffer in written:
        for scale in (0, threads) if buffer.lengths else (0,):
            _WithinBlock(search, buffer, dict.fromkeys(buffer.lengths if scale else (), scale)).run()
            for axis in axes:
                _BetweenBlocks(search, buffer, axis, dict.fromkeys(buffer.lengths if scale else (), 2 * scale)).run()
    return search.result
