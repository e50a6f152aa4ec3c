"""Two accesses that no synchronization need lie between, and the question that they put to the solver."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.benign import HarmfulPairs, stored_by
from irscan.analysis.memory.conflicts import Conflict
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.races.sweep import rebuilt
from irscan.execution.events import Access
from irscan.symbolic.nodes import CROSS, DATA, Guard, Number
from irscan.symbolic.solver import MAX_QUESTION_WORK, Question, Solver, Span
from irscan.symbolic.substitution import Substitution

# Z3's work on one kernel, which is about half a second.
_MAX_SOLVER_WORK = 1_500_000
# Searches by trial in one kernel. One that fails costs as much as a whole scan of a small kernel.
_MAX_CLIMBS = 4
# The LDS of a block on the target that has most, for dynamic LDS on one whose capacity is not known.
_MAX_DYNAMIC_BYTES = 1 << 19


class Assumption(Enum):
    """What a race rests on besides its witness, which makes it a warning."""

    DATA = "the data can send the threads this way"
    INDEX = "the index that comes from data can take the values that were tried"
    OFFSETS = "the run-time offsets that were tried can occur"
    EMPTY_LOOP = "the loop with the barrier can run no iteration at all"


@dataclass(frozen=True)
class Race:
    conflict: Conflict
    unparted: Guard
    """When no barrier lies between the accesses."""
    assumptions: tuple[Assumption, ...] = ()
    is_complete: bool = True
    """Whether the witness gives every value that it needs. If not, it needs no more than that some code is not dead."""


class Budget:
    """What is left of the searches by trial for one kernel."""

    def __init__(self, facts: KernelFacts) -> None:
        self._limit = facts.scaled(_MAX_CLIMBS)
        self._taken = Counter[object]()

    def take_climb(self, asker: object) -> bool:
        self._taken[asker] += 1
        return self._taken[asker] <= self._limit


def kernel_solver(facts: KernelFacts) -> Solver:
    launch = facts.launch
    return Solver(launch.threads, launch.wave, facts.scaled(_MAX_SOLVER_WORK), facts.scaled(MAX_QUESTION_WORK))


@dataclass(eq=False, slots=True)
class Pair:
    facts: KernelFacts
    first: Access
    second: Access
    relation: Relation
    unparted: Guard
    """Must hold for both threads."""
    valid: Guard
    """What a witness must satisfy besides, for both threads."""
    solver_of: Callable[[KernelFacts], Solver] = kernel_solver
    """Each rule has a solver of its own, so that none spends another's work."""
    _sides: tuple[Access, Access] | None = field(default=None, init=False)
    _footprints: tuple[Footprint, Footprint] | None = field(default=None, init=False)
    _harmful: HarmfulPairs | None = field(default=None, init=False)

    @property
    def sides(self) -> tuple[Access, Access]:
        """The accesses with all that must hold in their guards."""
        if self._sides is None:
            guards, first, second = self.facts.guards, self.first, self.second
            needed = guards.both(self.unparted, self.valid)
            ours = first.under(guards.both(first.guard, needed))
            self._sides = ours, ours if second is first else second.under(guards.both(second.guard, needed))
        return self._sides

    @property
    def footprints(self) -> tuple[Footprint, Footprint]:
        if self._footprints is None:
            ours, theirs = self.sides
            self._footprints = self.facts.footprints(ours), self.facts.footprints(theirs)
        return self._footprints

    @property
    def is_comparable(self) -> bool:
        ours, theirs = self.footprints
        return ours.is_comparable(theirs)

    @property
    def may_both_run(self) -> bool:
        guards, (ours, theirs) = self.facts.guards, self.sides
        return bool(guards.both(guards.someone(ours.guard), theirs.guard).may)

    @property
    def harmful(self) -> HarmfulPairs:
        if self._harmful is None:
            self._harmful = HarmfulPairs(self.facts, *self.sides)
        return self._harmful

    @property
    def stored(self) -> tuple[Number, Number] | None:
        """The values of two stores that do harm only if these differ."""
        first, second = self.first.event, self.second.event
        if first.kind != "write" or second.kind != "write" or not self.harmful.is_aligned:
            return None
        old, new = stored_by(first), stored_by(second)
        is_same_round = self.first is self.second or not (first.is_beyond and second.is_beyond)
        return (old, new) if old is not None and new is not None and is_same_round else None

    @property
    def limit(self) -> int:
        """The bytes of the array, at most."""
        return self.first.object.size or self.facts.target.lds_capacity or _MAX_DYNAMIC_BYTES

    def rebuilt(self, substitution: Substitution) -> "Pair":
        first = rebuilt(self.first, substitution)
        second = first if self.second is self.first else rebuilt(self.second, substitution)
        unparted, valid = substitution.guard(self.unparted), substitution.guard(self.valid)
        return replace(self, first=first, second=second, unparted=unparted, valid=valid)

    def question(self, for_all: tuple[Guard, ...]) -> Question:
        guards, linear = self.facts.guards, self.facts.footprints.linear
        ours, theirs = (
            guards.both(access.guard, guards.of_threads(users & guards.everyone))
            for access, users in zip(self.sides, self.harmful.using, strict=True)
        )
        a, b = (Span(linear(access.offset), access.size, self.limit) for access in self.sides)
        stored = self.stored
        if stored and any(map(_is_opaque, stored)):
            stored = None
        return Question((ours, theirs), self.relation is Relation.OTHER_LANE, (a, b), stored, for_all)


def _is_opaque(value: Number) -> bool:
    """Whether a solver could only say that it may be anything."""
    return not isinstance(value, int) and bool(value.flags & CROSS or (value.op == "leaf" and value.flags & DATA))
