"""Follows each access until it is published: a wait or a release fence has completed it, and a barrier has followed."""

from dataclasses import dataclass
from typing import Literal

from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.counters import Counters, Operation, counters_of
from irscan.execution import events
from irscan.execution.events import CLUSTER, Barrier, Call, Drain, Event, Fence, MemoryEvent
from irscan.patterns.model import GROUPED_COUNTERS
from irscan.symbolic.nodes import Guard

Cause = Literal["in flight", "movable", "narrow acquire", "late fence", "unseen"]

# No fence completes these.
BACKGROUND = frozenset(["async", "tensor", "mbarrier", *GROUPED_COUNTERS])
_LAST_CLANG_WITH_LATE_WAIT = 19
# From here on a fence waits only on the counters that the compiler's own instructions have raised.
_FIRST_CLANG_WITH_NEEDED_WAITS_ONLY = 18
_BY_MBARRIER = "an mbarrier tells when a copy is done, and its phases are not followed"


@dataclass(eq=False, kw_only=True)
class Pending(Operation):
    unpublished: Guard
    """When no barrier has followed its completion."""
    crossed: Guard
    """When its wave has reached a barrier since."""
    barrier: Barrier | None = None
    attempt: Fence | Drain | None = None
    cause: Cause = "in flight"
    is_unseen: bool = False
    """Whether it is assembly that a fence has passed over."""


class Outstanding:
    """The accesses that are not yet published, as the events of a trace go by."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._guards = facts.guards
        self.pending: list[Pending] = []
        self.exposed: list[Pending] = []
        """Those of `pending` that a later access can run into."""
        self.handed_over: list[Pending] = []
        """Published by the last barrier, though perhaps not against the optimizer."""
        self._counters = Counters(facts.guards, facts.launch.wave)
        self._last_pin = -1
        self.has_copies = any(access.event.counter for access in facts.lds_accesses)
        version = facts.kernel.module.producer_major
        self._fence_waits_late = version is not None and version <= _LAST_CLANG_WITH_LATE_WAIT
        is_recent = version is None or version >= _FIRST_CLANG_WITH_NEEDED_WAITS_ONLY
        self._fence_ignores_assembly = is_recent and facts.target.family == "amdgpu"
        self._raised: set[str] = set()
        """The counters that the compiler's own instructions have raised since the last release."""
        mbarriers = {event.kind for event in facts.phases.all_barriers if event.is_in_memory}
        self._reported_to_mbarrier = {"mbarrier"} if "wait" in mbarriers else {"tensor"} if mbarriers else set()

    def advance(self, event: Event) -> None:
        if isinstance(event, MemoryEvent) and event.space != "private":
            self._issue(event)
        elif isinstance(event, Barrier) and event.kind != "wait" and event.id != CLUSTER:
            self._pass_barrier(event)
        elif isinstance(event, Drain):
            self._drain(event)
        elif isinstance(event, Fence):
            self._fence(event)
        elif isinstance(event, events.CompilerBarrier):
            self._pin(event)
        elif isinstance(event, events.Commit):
            self._counters.count(event.counter, event)
        elif isinstance(event, Call):
            self._call(event)

    def _call(self, call: Call) -> None:
        if call.is_unknown:
            # It may complete everything.
            self.pending, self.exposed, self.handed_over = [], [], []
        elif call.reads_global or call.writes_global:
            self._counters.count(counter := self._global_counter(call.writes_global), call)
            if not call.is_assembly:
                self._raised.add(counter)

    def _global_counter(self, is_store: bool) -> str:
        return "stores" if is_store and self._facts.target.has_store_counter else "vm"

    def _issue(self, event: MemoryEvent) -> None:
        is_lds, pending = event.space == "lds", None
        counter = event.counter or ("lds" if is_lds else self._global_counter(event.kind == "write"))
        if (is_lds and self.has_copies) or (event.writes and (is_lds or not event.order)):
            issued, doubt = self._counters.waves(event), _BY_MBARRIER if counter in self._reported_to_mbarrier else ""
            pending = Pending(event, counter, issued, doubt, unpublished=issued, crossed=self._guards.false)
            self.pending.append(pending)
            if counter in BACKGROUND:
                self.exposed.append(pending)
        self._counters.issue(event, counter, pending)
        if not event.is_assembly:
            self._raised.add(counter)

    def _drain(self, drain: Drain) -> None:
        self._counters.drain(drain)
        for pending in self.pending:
            is_own = drain.counter in counters_of(pending.counter)
            if (is_own or (pending.flying.may and not pending.attempt)) and pending.event.space == "lds":
                pending.attempt = drain

    def _fence(self, fence: Fence) -> None:
        if fence.acquires:
            for pending in self.handed_over:
                if not fence.is_wide and isinstance(pending.attempt, Fence) and pending.cause == "in flight":
                    pending.cause, pending.attempt = "narrow acquire", fence
            if fence.is_wide:
                self.handed_over = [each for each in self.handed_over if each.cause == "late fence"]
        self._pin(fence)
        if fence.releases:
            self._release(fence)

    def _release(self, fence: Fence) -> None:
        for pending in self.pending:
            if pending.flying.may and (not pending.attempt or fence.is_wide):
                pending.attempt = fence
            if fence.is_wide and pending.event.space in fence.spaces and pending.counter not in BACKGROUND:
                self._complete_by_fence(pending, fence)
        if fence.is_wide and "lds" in fence.spaces:
            self._raised = set()

    def _complete_by_fence(self, pending: Pending, fence: Fence) -> None:
        event = pending.event
        is_hidden = self._fence_ignores_assembly and event.is_assembly and event.writes and event.space == "lds"
        if is_hidden and pending.counter not in self._raised:
            pending.is_unseen = True
            return
        if event.counter and pending.flying.may and self._fence_waits_late:
            pending.cause = "late fence"
        self._counters.complete(pending, fence)

    def _pin(self, event: Event) -> None:
        self._last_pin = event.index
        self.handed_over = [each for each in self.handed_over if each.cause != "movable"]

    def _pass_barrier(self, barrier: Barrier) -> None:
        guards, reached = self._guards, self._counters.waves(barrier)
        self.handed_over = []
        for pending in self.pending:
            self._counters.arrive(pending, barrier)
            pending.unpublished = guards.without(pending.unpublished, guards.without(reached, pending.flying))
            pending.crossed, pending.barrier = guards.either(pending.crossed, reached), barrier
            event = pending.event
            if not pending.unpublished.may and event.writes and event.space == "lds":
                if self._last_pin < event.index and not event.counter and not event.is_volatile and not event.order:
                    pending.cause = "movable"
                self.handed_over.append(pending)
        self.pending = [each for each in self.pending if each.unpublished.may]
        self.exposed = [
            each
            for each in self.pending
            if each.counter in BACKGROUND or guards.both(each.unpublished, each.crossed).may
        ]
        self._counters.forget_completed()
