"""The bytes that each thread touches in one access, and the threads of two accesses that touch the same."""

from collections.abc import Iterator
from enum import Enum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irscan.analysis.execution.events import Access
from irscan.analysis.symbolic.arithmetic import Concrete, from_bitset, signed, to_bitset
from irscan.analysis.symbolic.linear import Linearizer
from irscan.analysis.symbolic.nodes import VARYING, Number, Term
from irscan.analysis.symbolic.terms import Terms, concrete

Integers = NDArray[np.int64]
_MAX_MAPPED_BYTES = 1 << 19


class Relation(Enum):
    """Which pairs of threads a question is about."""

    ANY = "any"
    SAME_THREAD = "same thread"
    OTHER_THREAD = "other thread"
    OTHER_LANE = "other lane"
    OTHER_WAVE = "other wave"

    def holds(self, a: int, b: int, wave: int) -> bool:
        if self is Relation.OTHER_WAVE:
            return a // wave != b // wave
        if self is Relation.OTHER_LANE:
            return a != b and a // wave == b // wave
        return self is Relation.ANY or (a == b) == (self is Relation.SAME_THREAD)


def per_thread(values: Concrete, threads: int) -> Integers:
    """64-bit offsets as signed numbers, one for each thread."""
    return np.full(threads, signed(values, 64), np.int64) if isinstance(values, int) else values.view(np.int64)


class Footprint:
    """Each of `threads` touches `size` bytes at its entry of `starts`, plus the sum of `factors` times unknowns."""

    def __init__(self, starts: Integers, size: int, threads: int, factors: dict[Term, int]) -> None:
        self.starts = starts
        self.size = size
        self.threads = threads
        self.factors = factors
        self.flags = 0
        for unknown in factors:
            self.flags |= unknown.flags
        active = np.flatnonzero(from_bitset(threads, len(starts)))
        self.sorted_threads = active[starts[active].argsort(kind="stable")]
        self.sorted_starts = starts[self.sorted_threads]
        self.low = int(self.sorted_starts[0]) if threads else 0
        self.high = int(self.sorted_starts[-1]) + size if threads else 0

    @property
    def is_known(self) -> bool:
        return not self.factors

    def is_comparable(self, other: "Footprint") -> bool:
        """Whether the unknown parts cancel, so that `starts` alone tell which threads meet."""
        return not self.flags & VARYING and self.factors == other.factors

    @cached_property
    def byte_set(self) -> int:
        """The bytes touched, one bit each; every bit, that is -1, when they are unknown or too far out to map."""
        if self.factors or self.low < 0 or self.high > _MAX_MAPPED_BYTES:
            return -1
        touched = np.zeros(self.high - self.low, np.bool_)
        touched[(self.sorted_starts - self.low)[:, None] + np.arange(self.size)] = True
        return to_bitset(touched) << self.low

    def meetings(self, other: "Footprint", relation: Relation, wave: int) -> Iterator[tuple[int, int]]:
        """Pairs of a thread of this footprint and one of `other` whose bytes overlap."""
        if self.high <= other.low or other.high <= self.low:
            return
        if relation is Relation.SAME_THREAD:
            overlap = (self.starts < other.starts + other.size) & (other.starts < self.starts + self.size)
            shared = from_bitset(self.threads & other.threads, len(overlap))
            yield from ((thread, thread) for thread in np.flatnonzero(overlap & shared).tolist())
            return
        first = self.sorted_starts.searchsorted(other.sorted_starts - self.size, "right")
        end = self.sorted_starts.searchsorted(other.sorted_starts + other.size, "left")
        wanted = end > first
        if relation is not Relation.ANY:
            # Those who meet only their own kind: one group holds the whole run, and it is theirs.
            group = wave if relation is Relation.OTHER_WAVE else 1
            groups, top = self.sorted_threads // group, len(self.sorted_threads) - 1
            changes = np.concatenate(([0], np.cumsum(groups[1:] != groups[:-1])))
            start = np.minimum(first, top)
            wanted &= (changes[end - 1] != changes[start]) | (groups[start] != other.sorted_threads // group)
        for position in np.flatnonzero(wanted).tolist():
            theirs = int(other.sorted_threads[position])
            for ours in self.sorted_threads[first[position] : end[position]].tolist():
                if relation.holds(ours, theirs, wave):
                    yield ours, theirs


class Footprints:
    """Equal footprints are one object, so what is learnt about a pair holds in every loop iteration."""

    def __init__(self, terms: Terms) -> None:
        self._threads = terms.threads
        self.linear = Linearizer(terms)
        self._known: dict[tuple[Number, int, int], Footprint] = {}

    def __call__(self, access: Access) -> Footprint:
        key = (access.offset, access.size, access.guard.may)
        footprint = self._known.get(key)
        if footprint is None:
            linear = self.linear(access.offset)
            starts = per_thread(concrete(linear.known), self._threads)
            footprint = self._known[key] = Footprint(starts, access.size, access.guard.may, linear.factors)
        return footprint
