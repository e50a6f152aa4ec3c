"""Finds data that a barrier hands to another wave before the access that made it has completed.

An AMDGPU barrier orders execution only. An access is published once a wait or a release fence has completed it
and a barrier has followed.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import DATA_ADDRESS, Conflict, Outcome
from irscan.analysis.memory.footprint import Relation
from irscan.execution import events
from irscan.execution.events import CLUSTER, Access, Barrier, Drain, Event, Fence, MemoryEvent
from irscan.ir.model import Instruction
from irscan.patterns.model import COUNTERS, SCOPES
from irscan.symbolic.nodes import Guard

Cause = Literal["in flight", "movable", "narrow acquire", "late fence"]

# The counters that can tell that an access of each kind has completed.
_QUEUES = {
    "lds": ("lds",),
    "vm": ("vm",),
    "async": ("async", "groups"),
    "tensor": ("tensor", "groups"),
    "groups": ("groups", "vm"),
}
_BACKGROUND = ("async", "tensor", "groups")
_WIDEST_TRANSFER = 16
_LAST_CLANG_WITH_LATE_WAIT = 19
_MAX_COMPARISONS = 20_000


def is_wide(fence: Fence) -> bool:
    return SCOPES.index(fence.scope) >= SCOPES.index("workgroup")


@dataclass(frozen=True)
class Hazard:
    """`conflict.first` is not safely over when `conflict.second` touches the same bytes."""

    conflict: Conflict
    cause: Cause
    barrier: Barrier | None
    attempt: Fence | Drain | None
    """The fence or wait that came closest to doing the job."""


@dataclass
class Hazards:
    found: list[Hazard] = field(default_factory=list)
    never_awaited: list[tuple[MemoryEvent, MemoryEvent]] = field(default_factory=list)
    """Copies to unknown LDS bytes that nothing ever waits for, each with a later read of LDS."""
    unaimed: list[tuple[Access, Access, Barrier]] = field(default_factory=list)
    """Stores that nothing even tries to complete, each with a read past a barrier that data may aim at them."""
    open: dict[Instruction, str] = field(default_factory=dict)


@dataclass(eq=False)
class _Pending:
    event: MemoryEvent
    counter: str
    flying: Guard
    """The waves and inputs for which it has not completed."""
    unpublished: Guard
    crossed: Guard
    barrier: Barrier | None = None
    attempt: Fence | Drain | None = None
    cause: Cause = "in flight"


class _Sweep:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.guards = facts.guards
        self.hazards = Hazards()
        self.pending: list[_Pending] = []
        self.exposed: list[_Pending] = []
        """Those of `pending` that a later access can run into."""
        self.handed_over: list[_Pending] = []
        """Published by the last barrier, though perhaps not against the optimizer."""
        self.queues: dict[str, list[tuple[Guard, _Pending | None]]] = {counter: [] for counter in COUNTERS}
        self.last_pin = -1
        self.reported: set[Instruction] = set()
        self.comparisons = 0
        self.has_copies = any(access.event.counter for access in facts.lds_accesses)
        self.fence_waits_late = (facts.kernel.module.producer_major or 99) <= _LAST_CLANG_WITH_LATE_WAIT

    def run(self) -> Hazards:
        for event in self.facts.trace.events:
            if isinstance(event, MemoryEvent) and event.space != "private":
                self.check(event)
                self.issue(event)
            elif isinstance(event, Barrier) and event.kind != "wait" and event.id != CLUSTER:
                self.pass_barrier(event)
            elif isinstance(event, Drain):
                self.drain(event)
            elif isinstance(event, Fence):
                self.fence(event)
            elif isinstance(event, events.CompilerBarrier):
                self.pin(event)
            elif isinstance(event, events.Commit):
                self.count("groups", event, None)
            elif isinstance(event, events.Call) and event.is_unknown:
                self.pending, self.exposed, self.handed_over = [], [], []
            elif isinstance(event, events.Call) and (event.reads_global or event.writes_global):
                self.count("vm", event, None)
        return self.hazards

    def waves(self, event: Event) -> Guard:
        """Each wave has its own counters, and any of its lanes can wait for all."""
        return self.guards.whole_waves(event.guard, self.facts.launch.wave)

    def count(self, queue: str, event: Event, pending: _Pending | None) -> None:
        if pending or self.queues[queue]:
            self.queues[queue].append((self.waves(event), pending))

    def issue(self, event: MemoryEvent) -> None:
        counter, pending = event.counter or ("lds" if event.space == "lds" else "vm"), None
        if event.size is None and event.kind == "update":
            # An operation on a barrier object in LDS, through which copies may report that they are done.
            self.complete([each for each in self.pending if each.counter in _BACKGROUND], event)
        elif (event.space == "lds" and self.has_copies) or (event.writes and (event.space == "lds" or not event.order)):
            issued = self.waves(event)
            self.pending.append(pending := _Pending(event, counter, issued, issued, self.guards.false))
            self.exposed += [pending] if counter in _BACKGROUND else []
        for queue in _QUEUES[counter]:
            self.count(queue, event, pending)
            for _ in range(min(((event.size or 1) - 1) // _WIDEST_TRANSFER, 64) if queue != "groups" else 0):
                self.count(queue, event, None)

    def complete(self, pendings: list[_Pending], by: Event) -> None:
        reached = self.waves(by)
        for pending in pendings:
            pending.flying = self.guards.without(pending.flying, reached)

    def drain(self, drain: Drain) -> None:
        """An operation is done if enough later ones were issued to fill the places that may stay in flight."""
        guards, queue, counts_groups = self.guards, self.queues[drain.counter], drain.counter == "groups"
        reached, needed = self.waves(drain), min(drain.leave + counts_groups, len(queue) + 1)
        at_least = [reached] + [guards.false] * needed
        for issued, pending in reversed(queue):
            if pending:
                pending.flying = guards.without(pending.flying, at_least[needed])
            if at_least[needed] is not reached and not (pending and counts_groups):
                at_least[1:] = [guards.either(at_least[n + 1], guards.both(at_least[n], issued)) for n in range(needed)]
        first_flying = next((n for n, (_, pending) in enumerate(queue) if pending and pending.flying.may), len(queue))
        del queue[:first_flying]
        for pending in self.pending:
            is_own = drain.counter in _QUEUES[pending.counter]
            if (is_own or (pending.flying.may and not pending.attempt)) and pending.event.space == "lds":
                pending.attempt = drain

    def fence(self, fence: Fence) -> None:
        if fence.acquires:
            for pending in self.handed_over:
                if not is_wide(fence) and isinstance(pending.attempt, Fence) and pending.cause == "in flight":
                    pending.cause, pending.attempt = "narrow acquire", fence
            if is_wide(fence):
                self.handed_over = [each for each in self.handed_over if each.cause == "late fence"]
        self.pin(fence)
        for pending in self.pending if fence.releases else ():
            if pending.flying.may and (not pending.attempt or is_wide(fence)):
                pending.attempt = fence
            if is_wide(fence) and pending.event.space in fence.spaces and pending.counter not in _BACKGROUND:
                if pending.event.counter and pending.flying.may and self.fence_waits_late:
                    pending.cause = "late fence"
                self.complete([pending], fence)

    def pin(self, event: Event) -> None:
        self.last_pin = event.index
        self.handed_over = [each for each in self.handed_over if each.cause != "movable"]

    def pass_barrier(self, barrier: Barrier) -> None:
        guards, reached = self.guards, self.waves(barrier)
        self.handed_over = []
        for pending in self.pending:
            pending.unpublished = guards.without(pending.unpublished, guards.without(reached, pending.flying))
            pending.crossed, pending.barrier = guards.either(pending.crossed, reached), barrier
            event = pending.event
            if not pending.unpublished.may and event.writes and event.space == "lds":
                if self.last_pin < event.index and not event.counter and not event.is_volatile and not event.order:
                    pending.cause = "movable"
                self.handed_over.append(pending)
        self.pending = [each for each in self.pending if each.unpublished.may]
        self.exposed = [
            each
            for each in self.pending
            if each.counter in _BACKGROUND or guards.both(each.unpublished, each.crossed).may
        ]
        for queue in self.queues.values():
            if not any(pending and pending.flying.may for _, pending in queue):
                queue.clear()

    def check(self, event: MemoryEvent) -> None:
        if event.space == "global" and not (self.exposed and event.reads and not event.order):
            return
        for pending in reversed(self.exposed):
            earlier = pending.event
            if earlier.space == event.space and (
                earlier.writes or (event.writes and (event.counter or earlier.counter))
            ):
                if pending.counter in _BACKGROUND and pending.flying.may:
                    self.compare(pending, event, Relation.ANY, pending.flying, "in flight")
                at_risk = self.guards.both(pending.unpublished, pending.crossed)
                self.compare(pending, event, Relation.OTHER_WAVE, at_risk, "in flight")
        for pending in reversed(self.handed_over) if event.reads and event.space == "lds" else ():
            if pending.cause != "in flight":
                self.compare(pending, event, Relation.OTHER_WAVE, pending.crossed, pending.cause)

    def compare(self, pending: _Pending, event: MemoryEvent, relation: Relation, when: Guard, cause: Cause) -> None:
        earlier, key = pending.event, (pending.barrier or pending.event).instruction
        # Lanes of one wave, and copies of one kind, reach LDS in the order in which they were issued.
        is_in_order = relation is Relation.ANY and earlier.counter == event.counter and earlier.kind == event.kind
        if key in self.reported or not when.may or is_in_order or (earlier.order and event.order):
            return
        if earlier.size is None:
            self.check_unknown_copy(pending, event)
            return
        for first in earlier.accesses:
            for second in event.accesses:
                outcome = self.conflict(first, second, relation, when)
                is_bare = cause == "in flight" and not (pending.attempt or earlier.counter or event.writes)
                if isinstance(outcome, Conflict):
                    self.hazards.found.append(Hazard(outcome, cause, pending.barrier, pending.attempt))
                elif outcome == DATA_ADDRESS and is_bare and pending.barrier and first.object is second.object:
                    self.hazards.unaimed.append((first, second, pending.barrier))
                else:
                    if outcome and earlier.space == "lds":
                        self.hazards.open.setdefault(earlier.instruction, outcome)
                    continue
                self.reported.add(key)
                return

    def conflict(self, first: Access, second: Access, relation: Relation, when: Guard) -> Outcome:
        first = replace(first, guard=self.guards.both(first.guard, when))
        if not first.guard.may:
            return None
        a, b = self.facts.footprints(first), self.facts.footprints(second)
        if not a.byte_set & b.byte_set or (first.event.space == "global" and not a.is_comparable(b)):
            return None
        self.comparisons += 1
        if self.comparisons > _MAX_COMPARISONS:
            return "the kernel has too many pairs of accesses to compare"
        return self.facts.conflicts.find(first, second, relation)

    def check_unknown_copy(self, pending: _Pending, event: MemoryEvent) -> None:
        copy = pending.event
        if not (copy.counter and copy.writes and event.reads):
            return
        later = self.facts.trace.events[copy.index :]
        is_awaited = any(isinstance(each, Drain) and each.counter in _QUEUES[copy.counter] for each in later)
        if is_awaited or copy.counter not in _BACKGROUND:
            self.hazards.open.setdefault(copy.instruction, "the bytes that a copy fills are not known")
        else:
            self.hazards.never_awaited.append((copy, event))
        self.reported.add((pending.barrier or copy).instruction)


def hazards(facts: KernelFacts) -> Hazards:
    has_barrier = bool(facts.phases.all_barriers)
    return _Sweep(facts).run() if has_barrier or any(each.event.counter for each in facts.lds_accesses) else Hazards()
