"""A trace cut down to its LDS accesses and to what orders them, with its summary rounds nested."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from irscan.execution.events import Access, Barrier, Event
from irscan.execution.walk import Trace
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.guards import Guards
from irscan.symbolic.nodes import Guard
from irscan.symbolic.rounds import LaterRounds


@dataclass(frozen=True)
class Sync:
    """What comes before a signal is ordered with what comes after the next wait. A whole barrier is both."""

    guard: Guard
    signals: bool = True
    waits: bool = True

    @classmethod
    def of(cls, barrier: Barrier) -> "Sync":
        return cls(barrier.guard, barrier.kind != "wait", barrier.kind != "signal")


@dataclass
class Loop:
    """A summary round."""

    rounds: LaterRounds
    steps: list["Step"]

    @cached_property
    def synchronizes(self) -> bool:
        return any(isinstance(step, Sync) or (isinstance(step, Loop) and step.synchronizes) for step in self.steps)

    def accesses(self) -> Iterator[Access]:
        for step in self.steps:
            if isinstance(step, Loop):
                yield from step.accesses()
            elif isinstance(step, Access):
                yield step


Step = Access | Sync | Loop


def schedule(trace: Trace, accesses: Sequence[Access], syncs: Mapping[Event, Sync]) -> list[Step]:
    placed: list[tuple[int, Step]] = [(access.event.index, access) for access in accesses]
    placed += [(event.index, sync) for event, sync in syncs.items()]
    placed.sort(key=lambda each: each[0])
    summaries = trace.summaries[::-1]
    whole: list[Step] = []
    nest = [(len(trace.events), whole)]
    for index, step in placed:
        while index >= nest[-1][0]:
            nest.pop()
        while summaries and summaries[-1].events.start <= index:
            if index in (summary := summaries.pop()).events:
                nest[-1][1].append(loop := Loop(summary.rounds, []))
                nest.append((summary.events.stop, loop.steps))
        nest[-1][1].append(step)
    return whole


def by_barrier_count(steps: Sequence[Step], guards: Guards, wave: int) -> list[Step] | None:
    """For waves that pass different barriers, which the hardware pairs up by number: first all that each does before
    its first barrier, and so on. None unless it is the same on every input which waves pass which.
    """
    syncs = [step for step in steps if isinstance(step, Sync)]
    if any(isinstance(step, Loop) and step.synchronizes for step in steps):
        return None
    if not all(sync.guard.is_known and sync.signals and sync.waits for sync in syncs):
        return None
    teams: dict[tuple[bool, ...], int] = {}
    for first in range(0, guards.threads, wave):
        lanes = ones(wave) << first & guards.everyone
        passed = tuple(bool(sync.guard.may & lanes) for sync in syncs)
        teams[passed] = teams.get(passed, 0) | lanes
    phases: list[list[Step]] = [[] for _ in range(max(map(sum, teams)) + 1)]
    for team in teams.values():
        count = 0
        for step in steps:
            if isinstance(step, Sync):
                count += bool(step.guard.may & team)
            else:
                phases[count] += _done_by([step], guards.of_threads(team), guards)
    return [step for phase in phases for step in (*phase, Sync(guards.true))]


def _done_by(steps: Sequence[Step], team: Guard, guards: Guards) -> list[Step]:
    kept: list[Step] = []
    for step in steps:
        if isinstance(step, Loop):
            kept.append(Loop(step.rounds, _done_by(step.steps, team, guards)))
        elif isinstance(step, Access) and step.guard.may & team.may:
            kept.append(step.under(guards.both(step.guard, team)))
    return kept
