"""Finds data that is handed over by a flag or a cluster barrier, and the fences on each side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.buffers import is_plain
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.memory.usage import Steering, Usage, observations
from irscan.execution.events import CLUSTER, Access, Event, Fence, MemoryEvent, MemoryObject
from irscan.ir.model import Instruction, constant_int
from irscan.patterns.model import SCOPES
from irscan.symbolic.nodes import BEYOND, VARYING, Grid, GridValue, Guard, flags_of


@dataclass(frozen=True)
class Side:
    """An access to the data, the operation on the flag, and the widest fence or ordered atomic between them."""

    data: Access
    flag: Event
    fence: Fence | MemoryEvent | None
    is_fenced_by_barrier: bool
    is_always_fenced: bool
    """Whether the waves that need the fence run it on every input."""

    @property
    def width(self) -> int:
        return SCOPES.index(self.fence.scope) if self.fence else -1


@dataclass(frozen=True)
class MessagePass:
    """`scope` is the narrowest that holds both the writer and the reader. `steering` is None for a barrier."""

    release: Side
    acquire: Side
    scope: str
    steering: Steering | None
    is_second_signal: bool = False
    """Whether the same flag is also raised elsewhere, with a wider fence."""

    @property
    def is_evident(self) -> bool:
        """Whether anything but the order of the accesses says that a hand-over is meant."""
        if self.is_second_signal:
            return False
        if not self.steering or self.steering.is_spin:
            return True
        # Graph searches claim nodes by setting a mark, in kernels whose barriers are there for other reasons.
        watcher = self.acquire.flag
        is_claim = isinstance(watcher, MemoryEvent) and watcher.writes and watcher.operation != "count"
        return any(side.fence and not (is_claim and side.is_fenced_by_barrier) for side in (self.release, self.acquire))


@dataclass(frozen=True)
class Flag:
    """`scope` is the narrowest that holds those who raise it and those who watch it."""

    object: MemoryObject
    raised: list[Access]
    watched: list[tuple[Access, Steering]]
    scope: str

    def payloads(self, facts: KernelFacts) -> Iterator[list[Access]]:
        """The accesses to each object that the flag may hand over."""
        # In a hash table the "flag" is the data, and LDS cannot be handed to another block.
        is_polled = any(steering.is_spin and not access.event.writes for access, steering in self.watched)
        watches = {access.event for access, _ in self.watched}
        for data, accesses in (facts.written_buffers | facts.lds_arrays).items():
            if data is not self.object and (data.space == "global" or self.scope == "workgroup"):
                yield accesses
            elif data is self.object and is_polled and not any(is_plain(access) for access, _ in self.watched):
                yield [each for each in accesses if each.event not in watches]


def message_passes(facts: KernelFacts) -> list[MessagePass]:
    cluster = [event for event in facts.phases.all_barriers if event.id == CLUSTER]
    signals, waits = ([event for event in cluster if event.kind != other] for other in ("wait", "signal"))
    found: list[MessagePass] = []
    if signals and waits:
        for accesses in facts.written_buffers.values():
            found += _through(facts, accesses, signals, [(wait, None) for wait in waits], "cluster")
    for flag in facts.get(flags):
        reads = [(access.event, steering) for access, steering in flag.watched]
        for accesses in flag.payloads(facts):
            found += _through(facts, accesses, [each.event for each in flag.raised], reads, flag.scope)
    return found


def flags(facts: KernelFacts) -> list[Flag]:
    """The objects that the kernel both watches and changes."""
    watchers: dict[MemoryObject, list[tuple[Access, Steering]]] = {}
    for event, steering in facts.get(flag_watches):
        for access in event.accesses:
            watchers.setdefault(access.object, []).append((access, steering))
    found = []
    for flag, watched in watchers.items():
        accesses = (facts.lds_arrays if flag.space == "lds" else facts.written_buffers).get(flag, [])
        is_read_plainly = any(is_plain(access) for access, _ in watched)
        raised = [each for each in accesses if each.event.writes and (is_read_plainly or not is_plain(each))]
        if raised and not (flag.space == "lds" and _stays_in_wave(facts, raised, [each for each, _ in watched])):
            is_local = flag.space == "lds" or _is_per_block(facts, raised[0], watched[0][0])
            found.append(Flag(flag, raised, watched, "workgroup" if is_local else "agent"))
    return found


def flag_watches(facts: KernelFacts) -> list[tuple[MemoryEvent, Steering]]:
    """The reads by which a thread may wait for another."""
    return [(event, steering) for event, steering in facts.get(observations) if _may_be_flag(facts, event, steering)]


def _may_be_flag(facts: KernelFacts, event: MemoryEvent, steering: Steering) -> bool:
    """A running minimum or maximum is data, and a counter whose value becomes an index hands out work or room."""
    watcher = event.instruction
    if event.operation in ("", "compare"):
        # All threads can read a flag in LDS themselves, so volatile LDS that is only copied on is data too.
        return not (event.space == "lds" and not event.order and steering.is_relayed)
    if event.operation == "extreme":
        return steering.is_spin and _amount(event) is not None
    return not (event.operation == "count" and _amount(event) != 0 and facts.get(Usage).is_index(watcher))


def _amount(atomic: MemoryEvent) -> int | None:
    """The constant that it combines with memory: its first operand that is no pointer."""
    operands = (each for each in atomic.instruction.operands if each.type.kind != "ptr")
    return next(map(constant_int, operands), None)


def _stays_in_wave(facts: KernelFacts, raised: list[Access], watching: list[Access]) -> bool:
    """Whether each wave has a flag of its own. On AMDGPU the lanes of a wave run in step, and need no fence."""
    writes, reads = ({facts.footprints(each) for each in side} for side in (raised, watching))
    return facts.target.family == "amdgpu" and all(
        a.is_comparable(b) and not a.meets(b, Relation.OTHER_WAVE, facts.launch.wave) for a in writes for b in reads
    )


def _through(
    facts: KernelFacts,
    accesses: list[Access],
    raised: Sequence[Event],
    watched: Sequence[tuple[Event, Steering | None]],
    scope: str,
) -> Iterator[MessagePass]:
    writes = [
        each for each in accesses if each.event.writes and each.event not in raised and not each.event.is_volatile
    ]
    releases = []
    for flag in {event.instruction: event for event in reversed(raised)}.values():
        earlier = (each for each in reversed(writes) if each.event.index < flag.index)
        if write := next((each for each in earlier if _go_together(facts, each.event, flag, scope)), None):
            releases.append(_side(facts, write, flag))
    if not releases:
        return
    release, seen = max(releases, key=lambda side: side.width), set[Instruction]()
    weaker = [side for side in releases if side.width < release.width and side.data is not release.data]
    weaker = [side for side in weaker if not is_reset(side.flag, watched)]
    for read in accesses:
        if not read.event.reads or not is_plain(read) or read.event.instruction in seen:
            continue
        before = ((flag, how) for flag, how in watched if flag.index < read.event.index)
        found = next(((flag, how) for flag, how in before if _go_together(facts, flag, read.event, scope)), None)
        if found is None:
            continue
        seen.add(read.event.instruction)
        flag, steering = found
        # An index that the atomic returns makes it a work queue, not a flag.
        is_indexed = steering is not None and read.event.instruction in facts.get(Usage).dependents(flag.instruction)
        if not is_indexed and not is_own(facts, read, writes, scope):
            found_pass = MessagePass(release, _side(facts, read, flag), scope, steering)
            yield found_pass
            yield from (replace(found_pass, release=side, is_second_signal=True) for side in weaker)
            weaker = []


def is_reset(raised: Event, watched: Sequence[tuple[Event, object]]) -> bool:
    """Whether it only clears a counter for the next launch. For a lock, the same store is the release."""
    is_lock = any(isinstance(each, MemoryEvent) and each.operation in ("compare", "exchange") for each, _ in watched)
    if is_lock or not isinstance(raised, MemoryEvent):
        return False
    if raised.operation == "exchange":
        return _amount(raised) == 0
    return raised.stored() == 0


def _go_together(facts: KernelFacts, first: Event, second: Event, scope: str) -> bool:
    """Whether one input reaches both; within a workgroup, also with no barrier that would do the flag's job."""
    guards = facts.guards
    if scope == "workgroup" and facts.phases.phase_of(first) != facts.phases.phase_of(second):
        return False
    return bool(guards.both(guards.someone(first.guard), guards.someone(second.guard)).may)


def _side(facts: KernelFacts, data: Access, flag: Event) -> Side:
    start, end = sorted((data.event.index, flag.index))
    excluded = ("", "relaxed", "acquire" if data.event.index < flag.index else "release")
    ordering = [
        event
        for event in facts.trace.events[start : end + 1]
        if isinstance(event, Fence | MemoryEvent) and event.order not in excluded
        if data.event.space in (event.spaces if isinstance(event, Fence) else ("lds", "global"))
    ]
    ordering = [each for each in ordering if not _never_fenced(facts, data, flag, each)]
    widest = max(ordering, key=lambda event: SCOPES.index(event.scope), default=None)
    missed = (_unfenced(facts, data, flag, each) for each in ordering if widest and each.scope == widest.scope)
    return Side(
        data,
        flag,
        widest,
        all(each.scope == "workgroup" and facts.phases.is_beside_barrier(each) for each in ordering),
        not reduce(facts.guards.both, map(facts.guards.someone, missed), facts.guards.true).may,
    )


def _fencing_waves(facts: KernelFacts, data: Access, flag: Event, fence: Event) -> Guard:
    """Who must run this fence: each wave for itself on the data's side of a barrier, and one for all beyond it."""
    guards, phase_of = facts.guards, facts.phases.phase_of
    is_for_itself = phase_of(fence) == phase_of(data.event) != phase_of(flag)
    own, other = (data.guard, flag.guard) if is_for_itself else (flag.guard, data.guard)
    return guards.both(guards.whole_waves(own, facts.launch.wave), guards.someone(other))


def _unfenced(facts: KernelFacts, data: Access, flag: Event, fence: Event) -> Guard:
    fenced = facts.guards.whole_waves(fence.guard, facts.launch.wave)
    return facts.guards.without(_fencing_waves(facts, data, flag, fence), fenced)


def _never_fenced(facts: KernelFacts, data: Access, flag: Event, fence: Event) -> bool:
    """Whether the fence lies on another path, or some wave that needs it skips it on every input."""
    needed, fenced = _fencing_waves(facts, data, flag, fence), facts.guards.whole_waves(fence.guard, facts.launch.wave)
    return bool(needed.may & ~facts.guards.both(needed, fenced).may)


def _names_block(facts: KernelFacts, access: Access) -> bool:
    """Whether the address depends on every block index that the kernel reads, so that blocks can keep apart."""
    read = {GridValue(Grid.BLOCK_INDEX, axis) for axis in facts.sites.axes_read("block_id", "global_id")}
    if not read:
        return bool(flags_of(access.offset) & VARYING)
    return read <= {term.grid for term in facts.guards.inputs.under(access.offset)}


def _is_per_block(facts: KernelFacts, raised: Access, watched: Access) -> bool:
    a, b = facts.footprints(raised), facts.footprints(watched)
    is_indexed = bool(a.factors) and all(term.is_block_index for term in a.factors)
    meets = a.is_comparable(b) and a.meets(b, Relation.ANY, 1)
    return is_indexed and meets and _names_block(facts, raised)


def is_own(facts: KernelFacts, read: Access, writes: list[Access], scope: str) -> bool:
    """Whether the reader, or beyond a workgroup the reader's block, wrote all these bytes itself."""
    footprint = facts.footprints(read)
    if scope == "workgroup":
        own = (each for each in writes if each.offset == read.offset and not read.guard.may & ~each.guard.may)
        return next(own, None) is not None and bool(flags_of(read.offset) & VARYING)
    if not _names_block(facts, read) and not footprint.flags & (VARYING | BEYOND):
        return False
    alike = [each.sorted_starts for each in map(facts.footprints, writes) if each.factors == footprint.factors]
    return bool(alike) and bool(np.isin(footprint.sorted_starts, np.concatenate(alike)).all())
