"""Finds a thread that signals or waits for its whole block while no barrier ties the other waves to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.buffers import is_plain
from irscan.analysis.sync.message_passing import Flag, flags, is_own, is_reset
from irscan.execution.events import Access, Event, Fence, MemoryEvent, access_position
from irscan.ir.model import Instruction
from irscan.patterns.model import SCOPES
from irscan.symbolic.arithmetic import lowest
from irscan.symbolic.nodes import Guard
from irscan.symbolic.witness import NoWitness, Witness, find_witness

# Events of one instruction on a flag. Later iterations of a loop repeat the first ones.
_MAX_ROUNDS = 2
_NARROWEST_WAVE = 32


class Evidence(Enum):
    """What shows that the signal is meant for the data."""

    HAND_OVER = auto()
    """The data is read after a wait for the flag, and there is a spin loop or a fence."""
    ORDER_ONLY = auto()
    FENCE_ONLY = auto()
    """A device-wide fence precedes the signal, for which nothing in this kernel waits."""


@dataclass(frozen=True)
class Straggler:
    """`found` holds a thread that runs `data` and one that runs `flag`, with the inputs for that."""

    data: Access
    flag: MemoryEvent
    evidence: Evidence
    found: tuple[tuple[int, int], Witness] | NoWitness


def stragglers(facts: KernelFacts) -> Iterator[Straggler]:
    """For each operation on a flag, the first access that it fails to stand for."""
    if facts.launch.threads <= _NARROWEST_WAVE:
        return
    seen = set[Instruction]()
    watched = facts.get(flags)
    found = [each for flag in watched if flag.scope == "agent" for each in _around(facts, flag)]
    for each in [*found, *_unwatched(facts, watched)]:
        if each.flag.instruction not in seen:
            seen.add(each.flag.instruction)
            yield each


def _around(facts: KernelFacts, flag: Flag) -> Iterator[Straggler]:
    first_watch = min(access.event.index for access, _ in flag.watched)
    spins = [access.event for access, steering in flag.watched if steering.is_spin]
    watches = [(access.event, steering) for access, steering in flag.watched]
    for accesses in flag.payloads(facts):
        writes = [each for each in accesses if each.event.writes and each not in flag.raised]
        reads = [each for each in accesses if not each.event.writes and each.event.index > first_watch]
        reads = [each for each in reads if not is_own(facts, each, writes, flag.scope)]
        if not reads or not writes:
            continue
        for signal in _first_rounds([each.event for each in flag.raised if not is_reset(each.event, watches)]):
            is_meant = bool(spins) or _last_wide_release(facts, signal) is not None
            yield from _untied(facts, signal, writes, -1, Evidence.HAND_OVER if is_meant else Evidence.ORDER_ONLY)
        for wait in _first_rounds(spins):
            yield from _untied(facts, wait, reads, 1, Evidence.HAND_OVER)


def _unwatched(facts: KernelFacts, watched: Sequence[Flag]) -> Iterator[Straggler]:
    """Signals to another kernel, or to the host."""
    releases = (event for event in facts.trace.events if _is_wide_release(event))
    if not facts.sites.has_atomics or not any(releases):
        return
    known = {flag.object for flag in watched}
    writes = [each for accesses in facts.written_buffers.values() for each in accesses if each.event.writes]
    signals = [each for each in writes if not is_plain(each) and each.object not in known]
    for signal in _first_rounds([each.event for each in signals if each.guard.may.bit_count() == 1]):
        if release := _last_wide_release(facts, signal):
            data = [each for each in writes if is_plain(each) and each.event.index < release.index]
            data.sort(key=access_position)
            # A fence that only the signalling thread runs, right after a store of its own, is there for that store.
            if data and not (release.guard.may == signal.guard.may == data[-1].guard.may):
                yield from _untied(facts, signal, data, -1, Evidence.FENCE_ONLY)


def _first_rounds(events: Sequence[MemoryEvent]) -> list[MemoryEvent]:
    rounds: dict[Instruction, list[MemoryEvent]] = {}
    for event in events:
        rounds.setdefault(event.instruction, []).append(event)
    return [event for each in rounds.values() for event in each[:_MAX_ROUNDS]]


def _is_wide_release(event: Event) -> bool:
    if not isinstance(event, Fence | MemoryEvent) or event.order in ("", "relaxed", "acquire"):
        return False
    return SCOPES.index(event.scope) >= SCOPES.index("agent")


def _last_wide_release(facts: KernelFacts, signal: MemoryEvent) -> Event | None:
    return next(filter(_is_wide_release, facts.trace.events[signal.index :: -1]), None)


def _untied(
    facts: KernelFacts, flag: MemoryEvent, accesses: Sequence[Access], step: int, evidence: Evidence
) -> Iterator[Straggler]:
    """The nearest access before (`step` -1) or after (1) `flag` by a wave that has no part in it."""
    guards, wave = facts.guards, facts.launch.wave
    delegates = guards.of_threads(flag.guard.may)
    groups = [~guards.whole_waves(delegates, wave).may]
    if flag.guard.may.bit_count() == 1 and wave > _NARROWEST_WAVE and facts.launch.threads > wave:
        # Such code speaks of blocks, not waves, so it is only by luck that the stores share the wave.
        first = lowest(flag.guard.may) // _NARROWEST_WAVE * _NARROWEST_WAVE
        groups.append(~((1 << _NARROWEST_WAVE) - 1 << first))
    stretches = facts.phases.reach(flag.index, flag.guard, step)
    failure = None
    for others in groups:
        for stretch, unparted in stretches:
            for access in accesses[::step]:
                if access.event.index in stretch and access.guard.may & others:
                    found = _witness(facts, access, others, guards.both(flag.guard, unparted))
                    if not isinstance(found, NoWitness):
                        yield Straggler(access, flag, evidence, found)
                        return
                    if found is not NoWitness.IMPOSSIBLE:
                        failure = failure or Straggler(access, flag, evidence, found)
    if failure:
        yield failure


def _witness(
    facts: KernelFacts, access: Access, others: int, delegate: Guard
) -> tuple[tuple[int, int], Witness] | NoWitness:
    if not delegate.may:
        return NoWitness.IMPOSSIBLE
    threads = lowest(access.guard.may & others), lowest(delegate.may)
    found = find_witness(facts.guards, [(access.guard, threads[0]), (delegate, threads[1])])
    if isinstance(found, Witness):
        return threads, found
    together = facts.guards.both(facts.guards.someone(access.guard), delegate)
    return NoWitness.NOT_FOUND if found is NoWitness.IMPOSSIBLE and together.may else found
