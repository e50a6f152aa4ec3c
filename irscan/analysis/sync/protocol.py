"""Follows the signals and waits of each barrier, to find the inputs on which they do not pair up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Literal

from irscan.analysis.facts import KernelFacts
from irscan.execution.events import CLUSTER, WORKGROUP, Barrier, Event, Exit
from irscan.patterns.model import AXES
from irscan.symbolic.guards import Guards
from irscan.symbolic.model import Model, inputs_of
from irscan.symbolic.nodes import Grid, Guard

# Larger dimensions are markers for "decided at launch".
_LARGEST_CLUSTER = 16
# Sizes that leave work for every workgroup of the first cluster.
_AMPLE = 1 << 20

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


def lone_arrival(facts: KernelFacts) -> tuple[Barrier, str, int] | None:
    """A cluster signal that makes one workgroup arrive more often than another, with the axis and a rank."""
    signals = [event for event in facts.phases.all_barriers if event.id == CLUSTER and event.kind != "wait"]
    stated = facts.kernel.definition.attributes.get("amdgpu-cluster-dims", "")
    inputs = inputs_of(*(signal.guard for signal in signals))
    for axis, size in enumerate(re.findall(r"[0-9]+", stated)[: len(AXES)]):
        places = [term for term in inputs if term.grid in ((Grid.BLOCK_INDEX, axis), (Grid.CLUSTER_RANK, axis))]
        others = {term: 0 for term in inputs if term.is_cluster_rank}
        arrivals = []
        for rank in range(int(size) if places and int(size) <= _LARGEST_CLUSTER else 0):
            model = Model(facts.launch.threads, others | dict.fromkeys(places, rank), default=_AMPLE)
            arrivals.append([signal for signal in signals if model.active(signal.guard)])
            fewer, more = sorted((arrivals[0], arrivals[-1]), key=len)
            if len(fewer) < len(more):
                return next(signal for signal in more if signal not in fewer), AXES[axis], rank
    return None


def _union(guards: Guards, entries: list[tuple[Barrier, Guard]]) -> Guard:
    return reduce(guards.either, (when for _, when in entries), guards.false)
