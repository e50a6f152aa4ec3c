"""Follows the signals and waits of each barrier, to find the inputs on which they do not pair up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.execution.events import CLUSTER, WORKGROUP, Barrier, Call, Event, Exit
from irscan.patterns.model import AXES
from irscan.symbolic.guards import Guards
from irscan.symbolic.model import Model, inputs_of
from irscan.symbolic.nodes import VARYING, Grid, Guard, Term

# Larger dimensions are markers for "decided at launch".
_MAX_CLUSTER_SIZE = 16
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
        if name in (WORKGROUP, CLUSTER):
            # One wave signals for its workgroup on a cluster barrier, so there the block counts as one.
            found = _in_order(guards, barriers, exits, as_block=name == CLUSTER)
        else:
            found = _among_roles(guards, barriers, exits)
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
        for rank in range(int(size) if places and int(size) <= _MAX_CLUSTER_SIZE else 0):
            model = Model(facts.launch.threads, others | dict.fromkeys(places, rank), default=_AMPLE)
            arrivals.append([signal for signal in signals if model.active(signal.guard)])
            fewer, more = sorted((arrivals[0], arrivals[-1]), key=len)
            if len(fewer) < len(more):
                return next(signal for signal in more if signal not in fewer), AXES[axis], rank
    return None


def _union(guards: Guards, entries: Sequence[tuple[Event, Guard]]) -> Guard:
    return reduce(guards.either, (when for _, when in entries), guards.false)
