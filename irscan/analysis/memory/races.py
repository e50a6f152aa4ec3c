"""Finds LDS accesses of different threads that touch the same bytes with no barrier between them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.benign import HarmfulPairs
from irscan.analysis.memory.conflicts import DATA_ADDRESS, Conflict
from irscan.analysis.memory.footprint import Footprint, Relation
from irscan.analysis.memory.usage import observations
from irscan.execution.events import WORKGROUP, Access, Barrier, Call, MemoryEvent, MemoryObject
from irscan.execution.launch import UNKNOWN_SHAPE
from irscan.ir.model import Instruction
from irscan.program.calls import UNKNOWN_CALL
from irscan.symbolic.nodes import BEYOND, CROSS, DATA, VARYING, Guard, flags_of
from irscan.symbolic.witness import NoWitness

_MAX_COMPARISONS = 40_000
_MAX_RACES = 48
# Further partners tried for an access whose run-time address has already left one pair undecided.
_MAX_RETRIES = 6


@dataclass(frozen=True)
class Race:
    conflict: Conflict
    unparted: Guard
    """The inputs on which no barrier lies between the accesses."""
    skips_barrier: bool
    """Whether a barrier lies between the accesses on other inputs than those of the witness."""


@dataclass
class Races:
    found: list[Race] = field(default_factory=list)
    open: dict[Instruction, str] = field(default_factory=dict)
    """The accesses that could be neither cleared nor shown to race, with the reason."""


@dataclass
class _Side:
    """The reads, or the writes, of one array in one stretch; of equal ones only the last is kept."""

    accesses: dict[tuple[Footprint, Guard, bool], Access] = field(default_factory=dict)
    byte_set: int = 0


@dataclass
class _Stretch:
    """The accesses between two barrier operations."""

    unparted: Guard
    """The inputs on which no barrier has completed since."""
    signalled: Guard
    used: Guard
    sides: dict[tuple[MemoryObject, bool], _Side] = field(default_factory=dict)


class _Sweep:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.races = Races()
        self.stretches = [self.new_stretch()]
        self.reported: set[tuple[Instruction, Relation]] = set()
        self.ran = {each.event.instruction for each in facts.lds_accesses if not each.event.is_beyond}
        self.unsynced: set[MemoryObject] = set()
        """Arrays that lanes share without a wave barrier. Such code does so throughout, so one report is enough."""
        self.retries = Counter[Instruction]()
        self.comparisons = 0
        several_waves = facts.launch.threads > facts.launch.wave
        self.relations = (Relation.OTHER_WAVE, Relation.OTHER_LANE) if several_waves else (Relation.OTHER_LANE,)

    def new_stretch(self) -> _Stretch:
        return _Stretch(self.guards.true, self.guards.false, self.guards.false)

    @property
    def is_exhausted(self) -> bool:
        return self.comparisons > _MAX_COMPARISONS or len(self.races.found) >= _MAX_RACES

    def run(self) -> Races:
        for event in self.facts.trace.events:
            if isinstance(event, MemoryEvent) and event.space == "lds":
                for access in event.accesses:
                    self.visit(access)
            elif isinstance(event, Barrier) and event.id == WORKGROUP:
                self.pass_barrier(event)
            elif isinstance(event, Call) and event.is_unknown and any(each.sides for each in self.stretches):
                self.races.open[event.instruction] = UNKNOWN_CALL
                self.stretches = [self.new_stretch()]
        return self.races

    def pass_barrier(self, barrier: Barrier) -> None:
        guards, reached = self.guards, self.guards.someone(barrier.guard)
        for stretch in self.stretches:
            if barrier.kind != "wait":
                stretch.signalled = guards.either(stretch.signalled, reached)
            if barrier.kind != "signal":
                stretch.unparted = guards.without(stretch.unparted, guards.both(reached, stretch.signalled))
        self.stretches = [each for each in self.stretches if guards.both(each.unparted, each.used).may]
        self.stretches.append(self.new_stretch())

    def visit(self, access: Access) -> None:
        event, footprint, current = access.event, self.facts.footprints(access), self.stretches[-1]
        if access.object is self.facts.trace.values.algebra.some_lds or event.size is None:
            self.races.open.setdefault(event.instruction, "the bytes that an access touches are not known")
            return
        side = current.sides.setdefault((access.object, event.writes), _Side())
        key = footprint, access.guard, bool(event.order)
        if event.writes and not event.order and not (event.instruction in self.races.open and not access.guard.must):
            self.compare(access, access, self.guards.true)
        for earlier, unparted in self.rivals(access, footprint):
            if event.instruction in self.races.open and (_is_hopeless(footprint) or self.is_exhausted):
                break
            self.compare(earlier, access, unparted)
        side.accesses.pop(key, None)
        side.accesses[key] = access
        side.byte_set |= footprint.byte_set
        current.used = self.guards.either(current.used, self.guards.someone(access.guard))

    def rivals(self, access: Access, footprint: Footprint) -> Iterator[tuple[Access, Guard]]:
        """The earlier accesses that might race with this one, latest first."""
        touched, is_atomic = footprint.byte_set, bool(access.event.order)
        for stretch in reversed(self.stretches):
            if not self.guards.both(stretch.unparted, access.guard).may:
                continue
            for writes in (True, False) if access.event.writes else (True,):
                side = stretch.sides.get((access.object, writes))
                if side and side.byte_set & touched:
                    for (other, _, was_atomic), earlier in reversed(side.accesses.items()):
                        if other.byte_set & touched and not (is_atomic and was_atomic):
                            yield earlier, stretch.unparted

    def compare(self, first: Access, second: Access, unparted: Guard) -> None:
        self.comparisons += 1
        footprints, open_ones = self.facts.footprints, self.races.open
        if self.is_exhausted:
            open_ones.setdefault(second.event.instruction, "the kernel has too many pairs of accesses to compare")
            return
        a, b, instruction = footprints(first), footprints(second), second.event.instruction
        vaguer = (first if (a.flags & DATA, bool(a.factors)) > (b.flags & DATA, bool(b.factors)) else second).event
        if vaguer.instruction in open_ones and not a.is_comparable(b):
            self.retries[vaguer.instruction] += 1
            if (a.flags | b.flags) & (DATA | BEYOND) or self.retries[vaguer.instruction] > _MAX_RETRIES:
                return
        harmful = HarmfulPairs(self.facts, first, second)
        for relation in self.relations:
            if (instruction, Relation.OTHER_WAVE) in self.reported or (instruction, relation) in self.reported:
                return
            is_in_wave = relation is Relation.OTHER_LANE
            if is_in_wave and (second.object in self.unsynced or self.lanes_are_ordered(first.event, second.event)):
                return
            outcome = self.facts.conflicts.find(first, second, relation, unparted, harmful)
            if isinstance(outcome, Conflict) and (doubt := self.doubt(outcome)):
                outcome = doubt
            if isinstance(outcome, Conflict):
                self.reported.add((instruction, relation))
                self.unsynced.update([second.object] if is_in_wave and first is not second else [])
                together = self.guards.both(self.guards.someone(first.guard), self.guards.someone(second.guard))
                self.races.found.append(Race(outcome, unparted, bool(self.guards.without(together, unparted).may)))
            elif outcome and not self.repeats_earlier_rounds(outcome, first, second, unparted):
                open_ones.setdefault(vaguer.instruction, outcome)
                if outcome == DATA_ADDRESS:
                    return

    def repeats_earlier_rounds(self, reason: str, first: Access, second: Access, unparted: Guard) -> bool:
        """Whether the doubt is only which of a few buffers a late iteration picks, as the early ones did in turn."""
        picks_known = all(self.facts.footprints(each).is_known for each in (first, second))
        ran_before = {first.event.instruction, second.event.instruction} <= self.ran
        return reason == NoWitness.BEYOND.value and picks_known and ran_before and not unparted.flags & BEYOND

    def lanes_are_ordered(self, first: MemoryEvent, second: MemoryEvent) -> bool:
        if first is second:
            return False
        is_volatile = first.is_volatile and second.is_volatile and self.facts.target.family == "amdgpu"
        return is_volatile or self.facts.phases.wave_syncs_between(first, second)

    @cached_property
    def other_synchronization(self) -> set[int]:
        """The phases in which threads may wait for each other in ways that are not followed."""
        facts = self.facts
        opaque = [each.event for each in facts.lds_accesses if each.event.size is None and each.event.kind == "update"]
        flags = [event for event, _ in facts.get(observations)]
        return {facts.phases.phase_of(event) for event in (*facts.phases.partial, *opaque, *flags)}

    def doubt(self, conflict: Conflict) -> str:
        """Why a conflict may be no race after all; empty if there is no such reason."""
        first, second, phases = conflict.first.event, conflict.second.event, self.facts.phases
        if {phases.phase_of(first), phases.phase_of(second)} & self.other_synchronization:
            return "a flag or a named barrier may order the accesses"
        if phases.has_divergent_barrier:
            sides = (first.index, conflict.first_thread), (second.index, conflict.second_thread)
            if len({phases.passed(index, thread, conflict.witness) for index, thread in sides}) > 1:
                return "threads pass different numbers of barriers"
        if first.writes and second.writes:
            if any(thread_test.flags & VARYING for thread_test, _ in conflict.witness.assumed):
                return "data decides which threads write"
            if first.kind == second.kind and any(
                flags_of((event.stored and event.stored()) or 0) & CROSS for event in (first, second)
            ):
                return "threads may or may not store the same value"
        return ""


def _is_hopeless(footprint: Footprint) -> bool:
    return bool(footprint.flags & VARYING and footprint.flags & (DATA | BEYOND))


def _discredits_shape(facts: KernelFacts, conflict: Conflict) -> bool:
    """Where only a few of the possible shapes are tried, rows whose stores collide speak against the guess."""
    axes, width = facts.sites.axes_used, facts.launch.shape[0]
    if facts.launch.basis != "guessed" or (axes == 2 and facts.declared.threads):
        return False
    is_collision = conflict.first.event.writes and conflict.second.event.writes
    return is_collision and conflict.first_thread // width != conflict.second_thread // width


def races(facts: KernelFacts) -> Races:
    result = _Sweep(facts).run() if facts.lds_accesses else Races()
    if any(_discredits_shape(facts, race.conflict) for race in result.found):
        return Races([], result.open | {race.conflict.second.event.instruction: UNKNOWN_SHAPE for race in result.found})
    return result
