"""Which bytes of an LDS array have been written by the time that each read runs, and on which inputs."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from irscan.analysis.control.partners import Partners
from irscan.analysis.control.witnesses import Demand
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Integers
from irscan.execution.events import Access, Call, MemoryEvent, MemoryObject
from irscan.symbolic.arithmetic import from_bitset, ones, to_bitset
from irscan.symbolic.nodes import VARYING, Guard, Term

# Pieces of one read that different stores may have filled: a 16-byte vector, written byte by byte.
_MAX_PIECES = 16
# Guarded stores whose threads are compared with those of one read. The first ones fill a tile; later ones refill it.
_MAX_PARTNER_STORES = 8


def _fills(event: MemoryEvent) -> bool:
    """An exchange does, and a call may; an atomic that adds to garbage leaves garbage."""
    is_opaque = event.instruction.opcode == "call" and not event.operation
    return event.kind == "write" or (event.writes and (is_opaque or event.operation == "exchange"))


def is_ever_filled(facts: KernelFacts, array: MemoryObject) -> bool:
    return any(_fills(each.event) for each in facts.lds_arrays[array])


@dataclass
class Piece:
    """The same part of each thread's read, `offset` bytes in, which a store fills wholly or not at all."""

    offset: int
    size: int
    unfilled: Guard
    """When a thread reads it, and neither that thread nor a store that all threads run together has filled it."""
    never: int
    """The threads for which no store can fill it."""
    others: list[tuple[Access, Integers]] = field(default_factory=list)
    """Stores that some threads may skip, each with the thread that fills the piece for each reader, or -1."""


class _Stretch(NamedTuple):
    """Part of a list that many suspects share. Few of them are examined, and copies for all would fill the memory."""

    stores: list[Access]
    start: int
    stop: int

    def listed(self) -> list[Access]:
        return self.stores[self.start : self.stop]


class Suspect:
    """A read for which a quick look does not show that its bytes have been written."""

    def __init__(self, facts: KernelFacts, read: Access, earlier: _Stretch, later: _Stretch) -> None:
        """The stores in `later` come after the read in the trace, but other threads may run them before it."""
        self.read = read
        self._facts = facts
        self._footprint = facts.footprints(read)
        self._earlier = earlier
        self._later = later

    @property
    def earlier(self) -> list[Access]:
        return self._earlier.listed()

    @property
    def has_stores(self) -> bool:
        return bool(self._stores)

    @cached_property
    def _stores(self) -> list[tuple[Access, bool]]:
        """Each with whether it is a later one."""
        is_own = _is_own_slot(self._footprint)
        later = [(each, True) for each in self._later.listed() if each.offset != self.read.offset or not is_own]
        return [(each, False) for each in self.earlier] + later

    @cached_property
    def is_hidden(self) -> bool:
        """Whether the addresses are too little known to say that some byte is not written."""
        footprints = (self._facts.footprints(each) for each, _ in self._stores)
        return any(not each.is_comparable(self._footprint) for each in footprints)

    @cached_property
    def pieces(self) -> list[Piece] | None:
        """Those that may be unwritten; None if there are too many."""
        ours, footprints = self._footprint, self._facts.footprints
        stores = [(each, is_later) for each, is_later in self._stores if footprints(each).is_comparable(ours)]
        stores = [(each, is_later) for each, is_later in stores if _ranges_meet(footprints(each), ours)]
        step = ours.size
        for store, _ in stores:
            distances = footprints(store).sorted_starts - ours.low, ours.sorted_starts - ours.low
            step = int(np.gcd.reduce(np.concatenate(([step, store.size], *distances))))
        if ours.size // step > _MAX_PIECES:
            return None
        pieces = (self._piece(offset, step, stores) for offset in range(0, ours.size, step))
        return [piece for piece in pieces if piece.unfilled.may]

    def _piece(self, offset: int, size: int, stores: list[tuple[Access, bool]]) -> Piece:
        guards, places = self._facts.guards, self._footprint.starts + offset
        readers = self.read.guard.may
        if self._footprint.is_known:
            readers &= to_bitset((places >= 0) & (places < (self.read.object.size or np.inf)))
        piece = Piece(offset, size, guards.both(self.read.guard, guards.of_threads(readers)), readers)
        for store, is_later in stores:
            writers = self._writers(store, places, is_later)
            served = to_bitset(writers >= 0) & piece.unfilled.may
            if not served:
                continue
            piece.never &= ~served
            if guards.treats_alike(store.guard):
                filled = guards.both(guards.someone(store.guard), guards.of_threads(served))
            else:
                own = to_bitset(writers == np.arange(len(writers)))
                surely = to_bitset(from_bitset(store.guard.must, len(writers))[writers]) & served
                filled = guards.either(guards.both(store.guard, guards.of_threads(own)), guards.of_threads(surely))
                piece.others.append((store, writers))
            piece.unfilled = guards.without(piece.unfilled, filled)
        for store, writers in piece.others[:_MAX_PARTNER_STORES]:
            if piece.unfilled.may & ~piece.never:
                missed = self._facts.get(Partners).together(piece.unfilled, guards.negate(store.guard), writers)
                piece.unfilled = guards.both(piece.unfilled, guards.of_threads(missed | to_bitset(writers < 0)))
        return piece

    def _writers(self, store: Access, places: Integers, is_later: bool) -> Integers:
        """For each reader a thread that stores to its place, itself if it can be; or -1."""
        theirs, readers = self._facts.footprints(store), np.arange(len(places))
        first = theirs.sorted_starts.searchsorted(places - theirs.size, "right")
        end = theirs.sorted_starts.searchsorted(places, "right")
        lowest, highest = (theirs.sorted_threads.take(each, mode="clip") for each in (first, end - 1))
        if not is_later:
            is_own = from_bitset(theirs.threads, len(places)) & (theirs.starts <= places)
            is_own &= places < theirs.starts + theirs.size
            return np.where(is_own, readers, np.where(end > first, lowest, -1))
        # That would be a race, and is reported as one. A thread cannot overtake itself, nor a lane a wave barrier.
        is_in_step = self._facts.phases.wave_syncs_between(self.read.event, store.event)
        group = self._facts.launch.wave if is_in_step else 1
        writers = np.where(lowest // group != readers // group, lowest, highest)
        return np.where((end > first) & (writers // group != readers // group), writers, -1)

    def first_store(self, piece: Piece, reader: int) -> tuple[Access, int]:
        """The first store that could fill the piece for this reader, and the thread that would run it."""
        places = self._footprint.starts + piece.offset
        writers = ((store, int(self._writers(store, places, is_later)[reader])) for store, is_later in self._stores)
        return next((store, writer) for store, writer in writers if writer >= 0)

    def demands(self, piece: Piece, reader: int) -> list[Demand]:
        """What it takes for this thread to read the piece unwritten. The reader comes first."""
        guards, place = self._facts.guards, self._footprint.starts[reader] + piece.offset
        skipped: dict[int, Guard] = {reader: piece.unfilled}
        for store, writers in piece.others:
            if writers[reader] < 0:
                continue
            theirs = self._facts.footprints(store)
            is_there = (theirs.sorted_starts <= place) & (place < theirs.sorted_starts + theirs.size)
            for writer in theirs.sorted_threads[is_there].tolist():
                if writer != reader:
                    skipped[writer] = guards.without(skipped.get(writer, guards.true), store.guard)
        return [(guard, thread) for thread, guard in skipped.items()]


def _is_own_slot(footprint: Footprint) -> bool:
    """Whether the threads keep apart. At addresses from data, one of those that meet still comes first."""
    return bool(footprint.flags & VARYING) or bool((np.diff(footprint.sorted_starts) >= footprint.size).all())


def _ranges_meet(a: Footprint, b: Footprint) -> bool:
    return a.low < b.high and b.low < a.high


class _Filled:
    """What the stores so far have surely filled in one array."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._writers: dict[object, Guard] = {}
        self._bytes: dict[frozenset[tuple[Term, int]], dict[Guard, int]] = {}
        """By the unknown part of the address, then by the inputs on which they are filled; one bit for each."""
        self._seen: set[tuple[Footprint, Guard]] = set()
        self.stores: list[Access] = []
        """The first of each that have the same bytes and guard."""

    def add(self, write: Access) -> None:
        guards, footprint, place = self._facts.guards, self._facts.footprints(write), (write.offset, write.size)
        if (footprint, write.guard) not in self._seen:
            self._seen.add((footprint, write.guard))
            self.stores.append(write)
        # The two sides of `if (i < n) a[t] = x; else a[t] = 0;` make one write by every thread.
        self._writers[place] = either = guards.either(self._writers.get(place, guards.false), write.guard)
        for guard in (either, write.guard):
            if guards.treats_alike(guard) and (filled := _byte_set(footprint, guard.may)) > 0:
                known, when = self._bytes.setdefault(footprint.family, {}), guards.someone(guard)
                known[when] = known.get(when, 0) | filled
                break

    def covers(self, read: Access) -> bool:
        guards, footprint = self._facts.guards, self._facts.footprints(read)
        if not guards.without(read.guard, self._writers.get((read.offset, read.size), guards.false)).may:
            return True
        whole = ones(read.object.size) if read.object.size else -1
        if footprint.is_known:
            return self._are_filled(footprint.byte_set & whole, frozenset(), read.guard)
        wanted = _byte_set(footprint, footprint.threads)
        return self._are_filled(whole, frozenset(), read.guard) or self._are_filled(
            wanted, footprint.family, read.guard
        )

    def _are_filled(self, wanted: int, family: frozenset[tuple[Term, int]], when: Guard) -> bool:
        for condition, filled in self._bytes.get(family, {}).items():
            if wanted & filled and not self._facts.guards.without(when, condition).may:
                wanted &= ~filled
        return not wanted


def _byte_set(footprint: Footprint, threads: int) -> int:
    """Counted from the unknown part of the address; -1 if that differs between threads."""
    if footprint.flags & VARYING:
        return -1
    if footprint.is_known and threads == footprint.threads:
        return footprint.byte_set
    return Footprint(footprint.starts, footprint.size, threads, {}).byte_set


def has_hidden_writes(facts: KernelFacts) -> bool:
    """Whether anything may write LDS without naming an array."""
    anywhere = facts.lds_arrays.get(facts.trace.values.algebra.some_lds, ())
    has_unknown_call = any(isinstance(event, Call) and event.is_unknown for event in facts.trace.events)
    return has_unknown_call or any(each.event.writes for each in anywhere)


def has_roles(facts: KernelFacts) -> bool:
    """Whether waves run different code between barriers, so that the trace's order is not that of time."""
    phases = facts.phases
    if phases.partial:
        return True
    return len({each.guard.may for each in phases.barriers if each.guard.may != facts.guards.everyone}) > 1


def suspects(facts: KernelFacts) -> Iterator[Suspect]:
    phases, is_ordered = facts.phases, not has_roles(facts)
    for accesses in facts.lds_arrays.values():
        filled, fills, done = _Filled(facts), [each for each in accesses if _fills(each.event)], 0
        fill_phases = [phases.phase_of(each.event) for each in fills]
        for access in accesses:
            if done < len(fills) and fills[done] is access:
                filled.add(access)
                done += 1
            elif not filled.covers(access):
                stop = bisect_right(fill_phases, phases.phase_of(access.event)) if is_ordered else len(fills)
                yield Suspect(
                    facts, access, _Stretch(filled.stores, 0, len(filled.stores)), _Stretch(fills, done, stop)
                )
