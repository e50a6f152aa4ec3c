"""The bytes that each thread touches in one access, and the threads of two accesses that touch the same."""

from collections import Counter
from collections.abc import Hashable, Iterator
from enum import Enum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irscan.execution.events import Access, MemoryEvent
from irscan.symbolic.arithmetic import Concrete, from_bitset, signed, to_bitset
from irscan.symbolic.linear import Linearizer
from irscan.symbolic.model import Model
from irscan.symbolic.nodes import VARYING, Number, Term
from irscan.symbolic.ranges import value_range
from irscan.symbolic.terms import Terms, concrete

Integers = NDArray[np.int64]
# More than any LDS holds. A set of bytes takes a bit for each.
_MAX_MAPPED_BYTES = 1 << 19
_WAVE_DISTANCE_BITS = 56


class Relation(Enum):
    """Which pairs of threads a question is about."""

    ANY = "any"
    SAME_THREAD = "same thread"
    OTHER_THREAD = "other thread"
    OTHER_LANE = "other lane"
    OTHER_WAVE = "other wave"


def per_thread(values: Concrete, threads: int) -> Integers:
    """64-bit offsets as signed numbers, one for each thread."""
    return np.full(threads, signed(values, 64), np.int64) if isinstance(values, int) else values.view(np.int64)


def stored_values(event: MemoryEvent, threads: int) -> list[int] | None:
    """What each thread stores, on one arbitrary input. Threads that differ there can differ; others may still."""
    value = event.stored() if event.stored and event.kind == "write" else None
    if value is None:
        return None
    numbers = Model(threads, {}, default=None).value(value)
    result: list[int] = [numbers] * threads if isinstance(numbers, int) else numbers.tolist()
    return result


class Footprint:
    """Each of `threads` touches `size` bytes at its entry of `starts`, plus the sum of `factors` times unknowns."""

    def __init__(self, starts: Integers, size: int, threads: int, factors: dict[Term, int]) -> None:
        self.starts = starts
        self.size = size
        self.threads = threads
        self.factors = factors
        self.family = frozenset(factors.items())
        """Footprints of one family have the same unknown part."""
        self.flags = 0
        for unknown in factors:
            self.flags |= unknown.flags
        active = np.flatnonzero(from_bitset(threads, len(starts)))
        self.sorted_threads = active[starts[active].argsort(kind="stable")]
        self.sorted_starts = starts[self.sorted_threads]
        self.low = int(self.sorted_starts[0]) if threads else 0
        self.high = int(self.sorted_starts[-1]) + size if threads else 0
        self._grouped: dict[int, tuple[Integers, Integers]] = {}
        self._apart: Footprint | None = None
        self.outline = self
        """One footprint for all that differ only in which of a thread's own unknowns move them, and not in how far."""

    @property
    def is_known(self) -> bool:
        return not self.factors

    def is_comparable(self, other: "Footprint") -> bool:
        """Whether the unknown parts cancel, so that `starts` alone tell which threads meet."""
        return not self.flags & VARYING and self.family == other.family

    @cached_property
    def byte_set(self) -> int:
        """The bytes touched, one bit each; every bit, that is -1, when they are unknown or too far out to map."""
        if self.factors or self.low < 0 or self.high > _MAX_MAPPED_BYTES:
            return -1
        touched = np.zeros(self.high - self.low, np.bool_)
        touched[(self.sorted_starts - self.low)[:, None] + np.arange(self.size)] = True
        return to_bitset(touched) << self.low

    def all_meetings(self, other: "Footprint", relation: Relation, wave: int) -> Iterator[tuple[int, int]]:
        """Every pair once, those that `meetings` gives first."""
        given = set()
        for pair in self.meetings(other, relation, wave):
            given.add(pair)
            yield pair
        if given:
            yield from (pair for pair in self.meetings(other, relation, wave, is_full=True) if pair not in given)

    def meetings(
        self, other: "Footprint", relation: Relation, wave: int, is_full: bool = False
    ) -> Iterator[tuple[int, int]]:
        """Pairs of a thread of this footprint and one of `other` whose bytes overlap.

        Every thread that has a partner appears, but where many meet many, not with every partner unless `is_full`.
        """
        if self.high <= other.low or other.high <= self.low:
            return
        if relation is Relation.SAME_THREAD:
            overlap = (self.starts < other.starts + other.size) & (other.starts < self.starts + self.size)
            shared = from_bitset(self.threads & other.threads, len(overlap))
            yield from ((thread, thread) for thread in np.flatnonzero(overlap & shared).tolist())
            return
        if relation is Relation.OTHER_LANE and len(self.starts) > wave:
            yield from self._per_wave(wave).meetings(other._per_wave(wave), Relation.OTHER_THREAD, wave, is_full)
            return
        first = self.sorted_starts.searchsorted(other.sorted_starts - self.size, "right")
        end = self.sorted_starts.searchsorted(other.sorted_starts + other.size, "left")
        wanted = end > first
        group = wave if relation is Relation.OTHER_WAVE else 1
        if relation is not Relation.ANY and wanted.any():
            # Those who meet only their own kind: one group holds the whole run, and it is theirs.
            groups, changes = self._groups(group)
            start = np.minimum(first, len(groups) - 1)
            wanted &= (changes[end - 1] != changes[start]) | (groups[start] != other.sorted_threads // group)
        listed = None
        for position in wanted.nonzero()[0].tolist():
            theirs, run = int(other.sorted_threads[position]), (first[position], end[position])
            met = self.sorted_threads[run[0] : run[1]]
            if relation is not Relation.ANY:
                met = met[met // group != theirs // group]
            for ours in (met if is_full or run != listed or len(met) < 3 else met[:: len(met) - 1]).tolist():
                yield ours, theirs
            listed = run

    def _groups(self, group: int) -> tuple[Integers, Integers]:
        """The wave, or thread, of each sorted entry, and how often that has changed up to there."""
        if group not in self._grouped:
            groups = self.sorted_threads // group
            self._grouped[group] = groups, np.concatenate(([0], np.cumsum(groups[1:] != groups[:-1])))
        return self._grouped[group]

    def _per_wave(self, wave: int) -> "Footprint":
        """The same with each wave moved to a place of its own, so that only its lanes can meet."""
        if self._apart is None:
            moved = self.starts + (np.arange(len(self.starts)) // wave << _WAVE_DISTANCE_BITS)
            self._apart = Footprint(moved, self.size, self.threads, {})
        return self._apart


class Footprints:
    """Equal footprints are one object, so what is learnt about a pair holds in every loop iteration."""

    def __init__(self, terms: Terms) -> None:
        self._threads = terms.threads
        self.linear = Linearizer(terms)
        self._known: dict[tuple[Number, int, int], Footprint] = {}
        self._outlines: dict[Hashable, Footprint] = {}

    def __call__(self, access: Access) -> Footprint:
        key = (access.offset, access.size, access.guard.may)
        footprint = self._known.get(key)
        if footprint is None:
            linear = self.linear(access.offset)
            starts = per_thread(concrete(linear.known), self._threads)
            footprint = self._known[key] = Footprint(starts, access.size, access.guard.may, linear.factors)
            if footprint.flags & VARYING:
                moves = Counter(
                    (value_range(x) if x.flags & VARYING else x, step) for x, step in linear.factors.items()
                )
                outline = linear.known, access.size, access.guard.may, frozenset(moves.items())
                footprint.outline = self._outlines.setdefault(outline, footprint)
        return footprint
