"""What the searches within a block and between blocks share: their results, limits and doubts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from irscan.analysis.control.paths import tests_in
from irscan.analysis.control.witnesses import Witnesses
from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.buffers import Buffer, Placed, thread_limits
from irscan.analysis.memory.benign import stored_by
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.taint import Taint
from irscan.analysis.races.pair import Race
from irscan.analysis.races.showing import MAY_BE_EQUAL
from irscan.execution.events import Access, Call
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import BEYOND, VARYING, Grid, Guard, Term, flags_of
from irscan.symbolic.witness import NoWitness, Witness

# Pairs of accesses whose addresses do meet. Each can cost a search for inputs; real kernels have a few dozen at most.
_MAX_PAIRS = 200
# Searches for the inputs of a race in one kernel. One that fails can take a tenth of a second.
_MAX_SHOWINGS = 12
# One missing barrier makes many pairs race, and a few show it.
_MAX_RACES_PER_BUFFER = 3
# Any difference between two addresses that is not a multiple of an unknown lies below this.
MAX_KNOWN_DISTANCE = 1 << 40

_TOO_MANY = "the kernel has too many pairs of accesses to compare"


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
    assumptions: tuple[str, ...] = ()
    shown: Race | None = None
    """For threads of one block, how it was shown, at addresses that stand in for the real ones."""
    spreads: bool = False
    """Whether the threads share a wave, but later iterations of a loop move on to the other waves."""


@dataclass
class GlobalRaces:
    found: list[GlobalRace] = field(default_factory=list)
    open: dict[Instruction, str] = field(default_factory=dict)


class Search:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.threads = facts.launch.threads
        self.result = GlobalRaces()
        self.pairs_left = facts.scaled(_MAX_PAIRS)
        self.showings_left = facts.scaled(_MAX_SHOWINGS)
        self.axes = sorted(facts.sites.axes_read("block_id", "global_id"))
        self.indices = [facts.trace.terms.grid_value(Grid.BLOCK_INDEX, axis) for axis in range(3)]
        self.any_block = GenericValues(self.threads, {})
        self._values: dict[frozenset[tuple[Term, int]], GenericValues] = {}
        self._limits_of = cache(thread_limits)

    def values(self, axis: int | None, lengths: Mapping[Term, int]) -> GenericValues:
        """Those of the first block, or of its neighbour along `axis`."""
        pinned = {index: int(each == axis) for each, index in enumerate(self.indices)} | dict(lengths)
        key = frozenset(pinned.items())
        if key not in self._values:
            self._values[key] = GenericValues(self.threads, pinned, late=1)
        return self._values[key]

    def unparted(self, rivals: Iterable[Access], second: Access) -> Iterator[tuple[Access, Guard]]:
        """Of earlier accesses, latest first, those that no barrier need part from `second`, and on which inputs."""
        guards, index = self.guards, second.event.index
        stretches: Iterator[tuple[range, Guard]] | None = None
        stretch, when = range(index, index + 1), guards.true
        for rival in rivals:
            while rival.event.index < stretch.start:
                stretches = stretches or iter(self.facts.phases.reach(index, second.guard, -1))
                if (following := next(stretches, None)) is None:
                    return
                stretch, when = following
            if guards.both(when, guards.someone(rival.guard)).may:
                yield rival, when

    def leave_open(self, access: Access, reason: str) -> None:
        self.result.open.setdefault(access.event.instruction, reason)

    def is_worth_comparing(self, buffer: Buffer, first: Placed, second: Placed, lengths: Mapping[Term, int]) -> bool:
        a, b, is_in_block = first.access, second.access, first.values is second.values
        known = [each for each in self.result.found if each.first.object is buffer.object]
        known = [each for each in known if (each.axis is None) == is_in_block]
        if len(known) >= _MAX_RACES_PER_BUFFER or not buffer.may_collide(a, b):
            return False
        if any(each.second.event.instruction is b.event.instruction and self.is_settled(each) for each in known):
            return False
        if lengths and not (self.is_limited(a, lengths) and self.is_limited(b, lengths)):
            return False
        self.pairs_left -= 1
        if self.pairs_left < 0:
            self.leave_open(b, _TOO_MANY)
        return self.pairs_left >= 0 and not _exclude_each_other(self.facts, first, second)

    def is_settled(self, race: GlobalRace) -> bool:
        """Whether no other partner could make a stronger case."""
        wave = self.facts.launch.wave
        is_apart = race.axis is not None or race.spreads or race.first_thread // wave != race.second_thread // wave
        return (is_apart or self.threads <= wave) and not race.assumptions

    def is_limited(self, access: Access, lengths: Mapping[Term, int]) -> bool:
        """Whether threads keep within these lengths. Where they do not, the launch must, and sizes are not free."""
        return not flags_of(access.offset) & VARYING or not self._limits_of(access.guard).isdisjoint(lengths)

    @cached_property
    def taint(self) -> Taint:
        return Taint(self.facts)

    @cached_property
    def witnesses(self) -> Witnesses:
        return Witnesses(self.facts)

    @cached_property
    def grid_barriers(self) -> list[int]:
        """Where in the trace all blocks wait for each other."""
        return [event.index for event in self.facts.trace.events if isinstance(event, Call) and event.orders_blocks]

    @cached_property
    def unknown_calls(self) -> list[Call]:
        return [event for event in self.facts.trace.events if isinstance(event, Call) and event.is_unknown]


def _exclude_each_other(facts: KernelFacts, first: Placed, second: Placed) -> bool:
    """Whether both need a test such as `index == n - 1`, which no two of these threads can pass together."""
    guards = facts.guards
    for test in tests_in(first.access.guard) & tests_in(second.access.guard):
        if test.op != "eq" or any(
            guards.without(each.access.guard, guards.literal(test)).may for each in (first, second)
        ):
            continue
        blocks = dict.fromkeys((first.values, second.values))
        distances = np.concatenate([values.difference(test) for values in blocks])
        distances = distances - distances[0]
        if np.abs(distances).max() < MAX_KNOWN_DISTANCE and len(np.unique(distances)) == len(distances):
            return True
    return False


def doubt_about(first: Access, second: Access) -> str:
    """Why accesses that meet cannot be shown to race; empty if there is no such reason."""
    if (flags_of(first.offset) | flags_of(second.offset)) & BEYOND:
        return NoWitness.BEYOND.value
    are_stores = first.event.kind == second.event.kind == "write"
    return MAY_BE_EQUAL if are_stores and None in (stored_by(first.event), stored_by(second.event)) else ""
