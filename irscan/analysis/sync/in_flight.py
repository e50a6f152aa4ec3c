"""Finds data that a barrier hands to another wave before the access that made it has completed.

An AMDGPU barrier orders execution only, and no barrier waits for a copy that runs in the background.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, product

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import DATA_ADDRESS, RUN_TIME_ADDRESS, Conflict, Outcome
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.sync.counters import counters_of
from irscan.analysis.sync.earlier_rounds import EarlierRounds, LoopEnd, with_earlier_rounds
from irscan.analysis.sync.outstanding import BACKGROUND, Cause, Outstanding, Pending
from irscan.analysis.sync.refuter import Refuter
from irscan.execution.described import BOTH_SPACES
from irscan.execution.events import Access, Barrier, Call, Drain, Event, Fence, MemoryEvent
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import Guard
from irscan.symbolic.witness import NoWitness

# About a second's work.
_MAX_COMPARISONS = 20_000
# The rounds of a loop for which an operation may stay in flight, and the loop still be cleared.
_MAX_PIPELINE_DEPTH = 5
_UNKNOWN_BYTES = "the bytes that an access in flight touches are not known"


@dataclass(frozen=True)
class Hazard:
    """`conflict.first` is not safely over when `conflict.second` touches the same bytes."""

    conflict: Conflict
    cause: Cause
    barrier: Barrier | None
    attempt: Fence | Drain | None
    """The fence or wait that came closest to doing the job."""

    @property
    def is_scope_fault(self) -> bool:
        """Whether a fence is there but too narrow, or the data is in global memory."""
        first = self.conflict.first.event
        is_narrow = isinstance(self.attempt, Fence) and not self.attempt.is_wide and self.cause != "movable"
        return first.space == "global" or (is_narrow and not first.counter)


@dataclass
class Hazards:
    found: list[Hazard] = field(default_factory=list)
    never_awaited: list[tuple[MemoryEvent, MemoryEvent]] = field(default_factory=list)
    """Copies to unknown LDS bytes that nothing ever waits for, each with a later read of LDS."""
    unaimed: list[tuple[Access, Access, Barrier]] = field(default_factory=list)
    """Stores that nothing even tries to complete, each with a read past a barrier that data may aim at them."""
    open: dict[Instruction, str] = field(default_factory=dict)
    """What could be neither cleared nor shown for LDS, with the reason."""
    open_global: dict[Instruction, str] = field(default_factory=dict)
    """The same for stores to global memory."""


class _Sweep:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.hazards = Hazards()
        self.outstanding = Outstanding(facts)
        self.refuter = Refuter(facts)
        self.reported: set[Instruction] = set()
        self.comparisons = 0

    def run(self) -> Hazards:
        for step in with_earlier_rounds(self.facts, _MAX_PIPELINE_DEPTH, self.paces_copies):
            if isinstance(step, EarlierRounds):
                self.catch_up(step.rounds)
            elif isinstance(step, LoopEnd):
                self.end_loop(step)
            else:
                if isinstance(step, MemoryEvent) and step.space != "private":
                    self.check(step)
                elif isinstance(step, Call) and step.is_unknown:
                    self.note_unknown(step)
                self.outstanding.advance(step)
        return self.hazards

    def note_unknown(self, call: Call) -> None:
        """It may hold a barrier that nothing was completed for."""
        self.hazards.open.setdefault(call.instruction, call.doubt)
        if any(each.event.space == "global" for each in self.outstanding.pending):
            self.hazards.open_global.setdefault(call.instruction, call.doubt)

    def paces_copies(self, event: Event) -> bool:
        return self.outstanding.has_copies and isinstance(event, Drain)

    def catch_up(self, rounds: list[list[Event]]) -> None:
        for event in chain.from_iterable(rounds):
            self.outstanding.advance(event)
        # What outlasts all these rounds may be left from still earlier ones too.
        oldest = set(rounds[0])
        for pending in self.outstanding.pending:
            is_left = pending.event in oldest and pending.event.space == "lds"
            at_risk = self.guards.either(pending.flying, self.guards.both(pending.unpublished, pending.crossed))
            if is_left and not self.refuter.is_impossible(at_risk):
                self.leave_open(pending, NoWitness.BEYOND.value)

    def end_loop(self, end: LoopEnd) -> None:
        if end.going_on is not None:
            for pending in self.outstanding.pending:
                pending.flying = self.guards.without(pending.flying, end.going_on)
                pending.unpublished = self.guards.without(pending.unpublished, end.going_on)
            return
        # What one late round hands to the next shows only if earlier rounds had the same hand-over.
        flying = (each for each in self.outstanding.pending if each.flying.may and each.event.space == "lds")
        for pending in flying:
            is_new = (
                pending.event.index >= end.events[0].index and pending.event.instruction not in self.early_instructions
            )
            if is_new and (pending.counter in BACKGROUND or _has_unfenced_barrier(end.events)):
                self.leave_open(pending, NoWitness.BEYOND.value)

    def leave_open(self, pending: Pending, reason: str) -> None:
        self.hazards.open.setdefault(pending.event.instruction, pending.doubt or reason)

    @cached_property
    def early_instructions(self) -> set[Instruction]:
        return {each.event.instruction for each in self.facts.lds_accesses if not each.event.is_beyond}

    def check(self, event: MemoryEvent) -> None:
        if event.space == "global" and not (self.outstanding.exposed and event.reads and not event.order):
            return
        for pending in reversed(self.outstanding.exposed):
            earlier = pending.event
            if earlier.space == event.space and (
                earlier.writes or (event.writes and (event.counter or earlier.counter))
            ):
                if pending.counter in BACKGROUND and pending.flying.may:
                    self.compare(pending, event, Relation.ANY, pending.flying, "in flight")
                at_risk = self.guards.both(pending.unpublished, pending.crossed)
                cause: Cause = "unseen" if pending.is_unseen else "in flight"
                self.compare(pending, event, Relation.OTHER_WAVE, at_risk, cause)
        if event.reads and event.space == "lds":
            for pending in reversed(self.outstanding.handed_over):
                if pending.cause != "in flight":
                    self.compare(pending, event, Relation.OTHER_WAVE, pending.crossed, pending.cause)

    def compare(self, pending: Pending, event: MemoryEvent, relation: Relation, when: Guard, cause: Cause) -> None:
        earlier, key = pending.event, (pending.barrier or pending.event).instruction
        # Lanes of one wave, and copies of one kind, reach LDS in the order in which they were issued.
        is_in_order = relation is Relation.ANY and earlier.counter == event.counter and earlier.kind == event.kind
        if key in self.reported or not when.may or is_in_order or (earlier.order and event.order):
            return
        doubt = pending.doubt if cause in ("in flight", "unseen") else ""
        open_ones = self.hazards.open if earlier.space == "lds" else self.hazards.open_global
        if (doubt or earlier.size is None) and earlier.instruction in open_ones:
            return
        if earlier.size is None and not doubt and self.is_never_awaited(earlier) and event.reads:
            self.hazards.never_awaited.append((earlier, event))
            self.reported.add(key)
            return
        is_bare = cause == "in flight" and not (pending.attempt or earlier.counter or event.writes or doubt)
        for first, second in product(earlier.accesses, event.accesses):
            outcome = self.conflict(first, second, relation, when)
            if isinstance(outcome, Conflict) and not doubt:
                self.hazards.found.append(Hazard(outcome, cause, pending.barrier, pending.attempt))
            elif outcome == DATA_ADDRESS and is_bare and pending.barrier and _may_be_aimed(first, second):
                self.hazards.unaimed.append((first, second, pending.barrier))
            else:
                if outcome:
                    open_ones.setdefault(earlier.instruction, doubt or str(outcome))
                continue
            self.reported.add(key)
            return

    def conflict(self, first: Access, second: Access, relation: Relation, when: Guard) -> Outcome:
        if relation is Relation.OTHER_WAVE and self.facts.launch.threads <= self.facts.launch.wave:
            return None
        first = first.under(self.guards.both(first.guard, when))
        if not first.guard.may or not self.facts.conflicts.share_object(first, second):
            return None
        if first.event.size is None:
            return _UNKNOWN_BYTES
        a, b = self.facts.footprints(first), self.facts.footprints(second)
        if not a.may_share_bytes(b):
            return None
        if first.event.space == "global" and not a.is_comparable(b):
            return RUN_TIME_ADDRESS
        self.comparisons += 1
        if self.comparisons > self.facts.scaled(_MAX_COMPARISONS):
            return "the kernel has too many pairs of accesses to compare"
        if relation is Relation.ANY and not self.guards.both(first.guard, second.guard).may:
            relation = Relation.OTHER_THREAD
        outcome = self.facts.conflicts.find(first, second, relation)
        is_refuted = isinstance(outcome, str) and self.refuter.is_impossible(first.guard, second.guard)
        return None if is_refuted else outcome

    def is_never_awaited(self, copy: MemoryEvent) -> bool:
        if not copy.writes or copy.counter not in BACKGROUND:
            return False
        later, counters = self.facts.trace.events[copy.index :], counters_of(copy.counter)
        return not any(isinstance(each, Drain) and each.counter in counters for each in later)


def _has_unfenced_barrier(trace: list[Event]) -> bool:
    """Whether there is a barrier that, unlike that of `__syncthreads`, does not follow a release of LDS."""
    for index, event in enumerate(trace):
        if isinstance(event, Barrier) and event.kind != "wait":
            fences = (each for each in trace[max(index - 2, 0) : index] if isinstance(each, Fence))
            if not any(each.releases and each.is_wide and "lds" in each.spaces for each in fences):
                return True
    return False


def _may_be_aimed(store: Access, load: Access) -> bool:
    return store.object is load.object and store.event.space == "lds" and load.event.size is not None


def _beside(trace: list[Event], event: Event, step: int) -> Event | None:
    """The event before or after it. The call that gives rise to a fence or a barrier is no event of its own here."""
    index = event.index + step
    if 0 <= index < len(trace) - 1 and isinstance(call := trace[index], Call):
        is_plain = not (call.reads_global or call.writes_global)
        index += step if is_plain and call.instruction is trace[index + 1].instruction else 0
    return trace[index] if 0 <= index < len(trace) else None


def _is_fully_fenced(facts: KernelFacts, barrier: Barrier) -> bool:
    """As `__syncthreads` is: between a release and an acquire of all memory, which the same threads run."""
    before, after = (_beside(facts.trace.events, barrier, step) for step in (-1, 1))
    if not (isinstance(before, Fence) and isinstance(after, Fence)):
        return False
    is_whole = all(
        each.is_wide and each.spaces == BOTH_SPACES and each.guard is barrier.guard for each in (before, after)
    )
    return is_whole and barrier.kind == "barrier" and before.releases and after.acquires


def hazards(facts: KernelFacts) -> Hazards:
    barriers = facts.phases.all_barriers
    if facts.sites.has_unknown_call or any(each.event.counter for each in facts.lds_accesses):
        return _Sweep(facts).run()
    has_assembly = any("asm" in site.keywords for site in facts.sites.all)
    is_plain = not has_assembly and all(_is_fully_fenced(facts, each) for each in barriers)
    return Hazards() if is_plain or not barriers else _Sweep(facts).run()
