"""Follows the signals and waits of each barrier, to find the inputs on which they do not pair up."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from irscan.analysis.execution.events import CLUSTER, WORKGROUP, Barrier, Event, Exit
from irscan.analysis.facts import KernelFacts
from irscan.analysis.symbolic.guards import Guards
from irscan.analysis.symbolic.nodes import Guard

Kind = Literal["unawaited", "unsignalled", "signalled twice"]


@dataclass(frozen=True)
class Imbalance:
    """On the inputs of `when`, `barrier` lacks its other half. `end` is where the path that shows it stops."""

    kind: Kind
    barrier: Barrier
    when: Guard
    end: Event


def imbalances(facts: KernelFacts) -> Iterator[Imbalance]:
    by_id: dict[int | str, list[Barrier]] = {}
    for event in facts.phases.all_barriers:
        if event.id is not None:
            by_id.setdefault(event.id, []).append(event)
    exits = [event for event in facts.trace.events if isinstance(event, Exit)]
    for name, barriers in by_id.items():
        if name in (WORKGROUP, CLUSTER):
            # One wave signals for its workgroup on a cluster barrier, so there the block counts as one.
            yield from _in_order(facts.guards, barriers, exits, as_block=name == CLUSTER)
        elif all(event.id is not None for event in facts.phases.partial):
            yield from _among_roles(facts.guards, barriers, exits)


def _in_order(guards: Guards, barriers: list[Barrier], exits: list[Exit], as_block: bool) -> Iterator[Imbalance]:
    """For a barrier that every participant both signals and waits for."""
    if all(barrier.kind == "barrier" for barrier in barriers):
        return
    pending: list[tuple[Barrier, Guard]] = []
    for barrier in barriers:
        reached = guards.someone(barrier.guard) if as_block else barrier.guard
        if barrier.kind == "wait":
            yield Imbalance("unsignalled", barrier, guards.without(reached, _union(guards, pending)), barrier)
        else:
            yield from (Imbalance("signalled twice", old, guards.both(when, reached), barrier) for old, when in pending)
        pending = [(old, left) for old, when in pending if (left := guards.without(when, reached)).may]
        if barrier.kind == "signal":
            pending.append((barrier, reached))
    for signal, when in pending:
        yield from (Imbalance("unawaited", signal, guards.both(when, end.guard), end) for end in exits)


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


def _union(guards: Guards, entries: list[tuple[Barrier, Guard]]) -> Guard:
    return reduce(guards.either, (when for _, when in entries), guards.false)
