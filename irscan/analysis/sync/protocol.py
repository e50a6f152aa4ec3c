"""Follows the signals and waits of each barrier, to find the inputs on which they do not pair up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Literal

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.sync.earlier_rounds import EarlierRounds, LoopEnd, with_earlier_rounds
from irscan.execution.events import CLUSTER, WORKGROUP, Barrier, Call, Event, Exit
from irscan.patterns.model import AXES
from irscan.symbolic.guards import Guards
from irscan.symbolic.model import Model, inputs_of
from irscan.symbolic.nodes import VARYING, Grid, Guard, Term

# Larger dimensions are markers for "decided at launch".
_MAX_CLUSTER_SIZE = 16
# Sizes that leave work for every workgroup of the first cluster.
_AMPLE = 1 << 20

Kind = Literal["unawaited", "unsignalled", "signalled twice", "outlasts rounds"]
"""The last is no fault: a signal is pending for longer than the rounds of a loop are followed."""


@dataclass(frozen=True)
class Imbalance:
    """On the inputs of `when`, `barrier` lacks its other half. `end` is where the path that shows it stops."""

    kind: Kind
    barrier: Barrier
    when: Guard
    end: Event


def _by_id(facts: KernelFacts) -> dict[int | str, list[Barrier]]:
    by_id: dict[int | str, list[Barrier]] = {}
    for event in facts.phases.all_barriers:
        if event.id is not None:
            by_id.setdefault(event.id, []).append(event)
    return by_id


def imbalances(facts: KernelFacts) -> Iterator[Imbalance]:
    """Those on inputs for which nothing unknown runs that might be the missing half."""
    guards, exits = facts.guards, [event for event in facts.trace.events if isinstance(event, Exit)]
    unknown = _union(guards, [(event, guards.someone(event.guard)) for event in _may_be_any_barrier(facts)])
    for name, barriers in _by_id(facts).items():
        if name not in (WORKGROUP, CLUSTER):
            found = _among_roles(guards, barriers, exits)
        elif any(barrier.kind != "barrier" for barrier in barriers):
            found = _Alternation(facts, name).imbalances(exits)
        else:
            continue
        yield from (replace(each, when=guards.without(each.when, unknown)) for each in found)


def _may_be_any_barrier(facts: KernelFacts) -> list[Barrier | Call]:
    found: list[Barrier | Call] = [each for each in facts.phases.partial if each.id is None and not each.is_in_memory]
    if facts.sites.has_unknown_call:
        found += [event for event in facts.trace.events if isinstance(event, Call) and event.is_unknown]
    return found


def open_questions(facts: KernelFacts) -> Iterator[tuple[Event, str]]:
    """What keeps a kernel in which no imbalance was found from being cleared."""
    for event in _may_be_any_barrier(facts):
        yield event, event.doubt if isinstance(event, Call) else "the barrier's id is not a constant"
    for barrier in facts.phases.partial:
        if barrier.is_in_memory:
            yield barrier, "the arrivals at an mbarrier are not counted"
    for name, barriers in _by_id(facts).items():
        if name == WORKGROUP:
            continue
        for barrier in barriers:
            if any(test.flags & VARYING for test in tests_in(barrier.guard)):
                yield barrier, "run-time values decide which waves reach the barrier"
            elif name == CLUSTER and any(map(_is_place_in_grid, inputs_of(barrier.guard))):
                yield barrier, "the workgroups of a cluster may not all reach the barrier"
        if name != CLUSTER and (uncounted := _uncounted(facts, barriers)):
            yield uncounted, "the arrivals at a named barrier are not known to match its count"


def _is_place_in_grid(term: Term) -> bool:
    return term.is_block_index or term.is_cluster_rank


def _uncounted(facts: KernelFacts, barriers: list[Barrier]) -> Barrier | None:
    """An operation on a named barrier, unless all that run on the same inputs make up whole phases."""
    guards, together = facts.guards, dict[Guard, list[Barrier]]()
    for barrier in barriers:
        together.setdefault(guards.someone(barrier.guard), []).append(barrier)
    for group in together.values():
        arrivals = [guards.whole_waves(each.guard, facts.launch.wave) for each in group if each.kind != "wait"]
        waits = sum(each.kind != "signal" for each in group)
        expected, *others = {each.threads for each in group}
        if expected is None:
            # AMDGPU sets the count elsewhere, so all that can be seen is whether signals and waits come in step.
            is_whole = bool(arrivals) and waits > 0 and max(len(arrivals), waits) % min(len(arrivals), waits) == 0
        else:
            arrived = sum(guard.may.bit_count() for guard in arrivals)
            is_whole = expected > 0 and arrived % expected == 0 and waits >= arrived // expected
        if others or not is_whole:
            return group[0]
    return None


class _Alternation:
    """Follows a barrier that every participant both signals and waits for."""

    def __init__(self, facts: KernelFacts, name: int | str) -> None:
        self._facts = facts
        self._guards = facts.guards
        self._name = name
        self._pending: list[tuple[Barrier, Guard]] = []
        self._is_real = facts.guards.true
        """Leaves out the states in which a loop that is behind would have gone on."""

    def imbalances(self, exits: list[Exit]) -> Iterator[Imbalance]:
        guards = self._guards
        # The second round back shows whether a signal can outlast a whole round.
        for step in with_earlier_rounds(self._facts, 2, self._is_own):
            if isinstance(step, EarlierRounds):
                for event in chain.from_iterable(step.rounds):
                    self._advance(event)
                left = ((signal, when) for signal, when in self._pending if signal in step.rounds[0])
                yield from (Imbalance("outlasts rounds", signal, when, signal) for signal, when in left)
            elif isinstance(step, LoopEnd):
                self._is_real = guards.without(self._is_real, step.going_on or guards.false)
            else:
                yield from self._advance(step)
        for signal, when in self._pending:
            when = guards.both(when, self._is_real)
            yield from (Imbalance("unawaited", signal, guards.both(when, end.guard), end) for end in exits)

    def _is_own(self, event: Event) -> bool:
        return isinstance(event, Barrier) and event.id == self._name

    def _advance(self, event: Event) -> list[Imbalance]:
        if not (isinstance(event, Barrier) and self._is_own(event)):
            return []
        guards, pending = self._guards, self._pending
        # One wave signals for its workgroup on a cluster barrier, so there the block counts as one.
        reached = guards.someone(event.guard) if self._name == CLUSTER else event.guard
        real = guards.both(reached, self._is_real)
        if event.kind == "wait":
            faults = [Imbalance("unsignalled", event, guards.without(real, _union(guards, pending)), event)]
        else:
            faults = [Imbalance("signalled twice", old, guards.both(when, real), event) for old, when in pending]
        self._pending = [(old, left) for old, when in pending if (left := guards.without(when, reached)).may]
        if event.kind == "signal":
            self._pending.append((event, reached))
        return faults


def _among_roles(guards: Guards, barriers: list[Barrier], exits: list[Exit]) -> Iterator[Imbalance]:
    """For a named barrier, where some waves only signal and others wait. The trace holds one role after the other."""
    reached = [(barrier, guards.someone(barrier.guard)) for barrier in barriers]
    arrives = [(barrier, when) for barrier, when in reached if barrier.kind != "wait"]
    awaited = _union(guards, [(barrier, when) for barrier, when in reached if barrier.kind != "signal"])
    for barrier, when in reached:
        if barrier.kind == "signal":
            yield from (
                Imbalance("unawaited", barrier, guards.without(barrier.guard, awaited), end) for end in exits[-1:]
            )
        elif barrier.kind == "wait" or (barrier.threads or 0) > barrier.guard.may.bit_count():
            others = [each for each in arrives if barrier.kind == "wait" or each[0].guard.may & ~barrier.guard.may]
            yield Imbalance(
                "unsignalled",
                barrier,
                guards.without(guards.both(when, barrier.guard), _union(guards, others)),
                barrier,
            )


def lone_arrival(facts: KernelFacts) -> tuple[Barrier, str, int] | None:
    """A cluster signal that makes one workgroup arrive more often than another, with the axis and a rank."""
    signals = [event for event in facts.phases.all_barriers if event.id == CLUSTER and event.kind != "wait"]
    stated = facts.kernel.definition.attributes.get("amdgpu-cluster-dims", "")
    inputs = inputs_of(*(signal.guard for signal in signals))
    for axis, size in enumerate(re.findall(r"[0-9]+", stated)[: len(AXES)]):
        places = [term for term in inputs if term.grid in ((Grid.BLOCK_INDEX, axis), (Grid.CLUSTER_RANK, axis))]
        others = {term: 0 for term in inputs if term.is_cluster_rank}
        arrivals = []
        for rank in range(int(size) if places and int(size) <= _MAX_CLUSTER_SIZE else 0):
            model = Model(facts.launch.threads, others | dict.fromkeys(places, rank), default=_AMPLE)
            arrivals.append([signal for signal in signals if model.active(signal.guard)])
            fewer, more = sorted((arrivals[0], arrivals[-1]), key=len)
            if len(fewer) < len(more):
                return next(signal for signal in more if signal not in fewer), AXES[axis], rank
    return None


def _union(guards: Guards, entries: Sequence[tuple[Event, Guard]]) -> Guard:
    return reduce(guards.either, (when for _, when in entries), guards.false)
