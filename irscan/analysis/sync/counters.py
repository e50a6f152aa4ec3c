"""A wave's wait counters: which of its memory operations a wait or a fence completes, and on which inputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from irscan.execution.events import Drain, Event, MemoryEvent
from irscan.patterns.model import COUNTERS, GROUPED_COUNTERS
from irscan.symbolic.guards import Guards
from irscan.symbolic.nodes import VARYING, Guard

MAY_SKIP = "run-time values decide whether a wave runs the wait or fence that an access needs"
UNKNOWN_COUNT = "a wait's count is not a constant"
# The counters, besides its own, that can tell that an operation has completed.
_ALSO_COUNTED_BY = {"async": ("groups",), "tensor": ("groups",), "groups": ("vm",)}
_WIDEST_TRANSFER = 16
# No counter of the hardware counts further, so more transfers of one copy change nothing.
_MAX_TRANSFERS = 64


def counters_of(counter: str) -> tuple[str, ...]:
    return (counter, *_ALSO_COUNTED_BY.get(counter, ()))


@dataclass(eq=False)
class Operation:
    event: MemoryEvent
    counter: str
    flying: Guard
    """The waves and inputs for which it is not known to have completed."""
    doubt: str = ""
    """Why it may have completed all the same."""
    awaited_by: Guard | None = None
    """The threads that ran a wait or fence for it which their wave may also have skipped."""


class _Slot(NamedTuple):
    """A place in a counter's queue. Without an operation, it is one that is not followed, or the end of a group."""

    event: Event
    operation: Operation | None


class Counters:
    """Each wave has its own counters, and any of its lanes can wait for all."""

    def __init__(self, guards: Guards, wave: int) -> None:
        self._guards = guards
        self._wave = wave
        self._queues: dict[str, list[_Slot]] = {counter: [] for counter in COUNTERS}
        self._regardless: dict[Guard, Guard] = {}

    def waves(self, event: Event) -> Guard:
        """The waves that may run the event."""
        return self._guards.whole_waves(event.guard, self._wave)

    def count(self, counter: str, event: Event) -> None:
        """Notes an operation that matters only as a later one, or the end of a group."""
        if self._queues[counter]:
            self._queues[counter].append(_Slot(event, None))

    def issue(self, event: MemoryEvent, counter: str, operation: Operation | None) -> None:
        for name in counters_of(counter):
            if operation:
                self._queues[name].append(_Slot(event, operation))
            if name not in GROUPED_COUNTERS:
                transfers = min(((event.size or 1) - 1) // _WIDEST_TRANSFER + 1, _MAX_TRANSFERS)
                for _ in range(transfers - bool(operation)):
                    self.count(name, event)

    def complete(self, operation: Operation, by: Event) -> None:
        """A fence, or a wait that leaves nothing in flight."""
        self._retire(operation, lambda waves: waves(by))
        if operation.doubt == MAY_SKIP:
            operation.awaited_by = self._guards.either(operation.awaited_by or self._guards.false, by.guard)

    def arrive(self, operation: Operation, barrier: Event) -> None:
        """Notes that a wave which gets to the barrier has completed the operation, if it cannot get there otherwise."""
        if operation.awaited_by and not self._guards.without(barrier.guard, operation.awaited_by).may:
            operation.flying = self._guards.without(operation.flying, self.waves(barrier))

    def drain(self, drain: Drain) -> None:
        """An operation is done if enough later ones were issued to fill the places that may stay in flight."""
        queue, counts_groups = self._queues[drain.counter], drain.counter in GROUPED_COUNTERS
        counted = [(n, slot.event) for n, slot in enumerate(queue) if _takes_place(slot, counts_groups)]
        passed = 0
        for position, (_, operation) in enumerate(queue):
            while passed < len(counted) and counted[passed][0] <= position:
                passed += 1
            if operation is None or not operation.flying.may:
                continue
            if drain.leave is None:
                operation.doubt = UNKNOWN_COUNT
            elif (needed := max(drain.leave, 0) + counts_groups) == 0:
                self.complete(operation, drain)
            elif needed <= len(counted) - passed:
                self._drain_one(operation, drain, [event for _, event in counted[passed:]], needed)
        self.forget_completed()

    def forget_completed(self) -> None:
        for queue in self._queues.values():
            del queue[: next((n for n, (_, each) in enumerate(queue) if each and each.flying.may), len(queue))]

    def _drain_one(self, operation: Operation, drain: Drain, later: list[Event], needed: int) -> None:
        self._retire(operation, lambda waves: self._with_at_least(needed, map(waves, later), waves(drain)))

    def _with_at_least(self, needed: int, issued: Iterable[Guard], among: Guard) -> Guard:
        guards, at_least = self._guards, [among] + [self._guards.false] * needed
        for each in issued:
            at_least[1:] = [guards.either(at_least[n + 1], guards.both(at_least[n], each)) for n in range(needed)]
            if at_least[needed] is among:
                break
        return at_least[needed]

    def _retire(self, operation: Operation, done: Callable[[Callable[[Event], Guard]], Guard]) -> None:
        """`done` says for which waves the operation completes, given which waves run each event."""
        guards = self._guards
        operation.flying = guards.without(operation.flying, done(lambda event: self._sure_waves(event, operation)))
        if operation.flying.may and guards.both(operation.flying, done(self.waves)).may:
            operation.doubt = MAY_SKIP

    def _sure_waves(self, event: Event, operation: Operation) -> Guard:
        """The waves that run the event whenever they have issued the operation."""
        guards, guard = self._guards, event.guard
        if guard.is_known or not guard.flags & VARYING:
            return self.waves(event)
        if not guards.without(operation.event.guard, guard).may:
            return self.waves(operation.event)
        return guards.whole_waves(self._regardless_of_threads(guard), self._wave)

    def _regardless_of_threads(self, guard: Guard) -> Guard:
        """The part of a guard that holds whatever the tests on per-thread values give."""
        if guard.is_known or not guard.flags & VARYING:
            return guard
        if guard not in self._regardless:
            guards, high, low = self._guards, *map(self._regardless_of_threads, (guard.high, guard.low))
            if guard.atom.flags & VARYING:
                self._regardless[guard] = guards.both(high, low)
            else:
                self._regardless[guard] = guards.choose(guards.literal(guard.atom), high, low)
        return self._regardless[guard]


def _takes_place(slot: _Slot, counts_groups: bool) -> bool:
    if counts_groups:
        return slot.operation is None
    return not (isinstance(slot.event, MemoryEvent) and slot.event.is_joined)
