"""The bytes that each thread touches in one access, and the threads of two accesses that touch the same."""

from collections.abc import Hashable, Iterator

import numpy as np

from irscan.analysis.memory.layouts import Integers, Relation, layout_of
from irscan.execution.events import Access, MemoryEvent
from irscan.symbolic.arithmetic import Concrete, signed
from irscan.symbolic.linear import Linearizer
from irscan.symbolic.model import Model
from irscan.symbolic.nodes import VARYING, Number, Term
from irscan.symbolic.ranges import value_range
from irscan.symbolic.terms import Terms, concrete

# More than any LDS holds. A set of bytes takes a bit for each.
_MAX_MAPPED_BYTES = 1 << 19
# Offsets beyond this stand for unknowns, and could wrap if they were counted from each other.
_MAX_SHIFT = 1 << 40


def per_thread(values: Concrete, threads: int) -> Integers:
    """64-bit offsets as signed numbers, one for each thread."""
    return np.full(threads, signed(values, 64), np.int64) if isinstance(values, int) else values.view(np.int64)


def stored_values(event: MemoryEvent, threads: int) -> list[int] | None:
    """What each thread stores, on one arbitrary input. Threads that differ there can differ; others may still."""
    value = event.stored() if event.kind == "write" else None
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
        first = int(starts[0])
        self._shift = shift = first if abs(first) < _MAX_SHIFT else 0
        self.layout = layout = layout_of((starts - shift if shift else starts).tobytes(), size, threads)
        self.sorted_threads = layout.sorted_threads
        self.low = layout.low + shift if threads else 0
        self.high = layout.high + shift if threads else 0
        self._is_mapped = not factors and self.low >= 0 and self.high <= _MAX_MAPPED_BYTES
        self._bytes: int | None = None
        self._outline: Footprint | None = None

    @property
    def outline(self) -> "Footprint":
        """One footprint for all that differ only in which of a thread's own unknowns move them, and not in how far."""
        return self._outline or self

    @property
    def sorted_starts(self) -> Integers:
        return self.layout.sorted_starts + self._shift

    @property
    def is_known(self) -> bool:
        return not self.factors

    def is_comparable(self, other: "Footprint") -> bool:
        """Whether the unknown parts cancel, so that `starts` alone tell which threads meet."""
        return not self.flags & VARYING and self.family == other.family

    @property
    def byte_set(self) -> int:
        """The bytes touched, one bit each; every bit, that is -1, when they are unknown or too far out to map."""
        if not self._is_mapped:
            return -1
        if self._bytes is None:
            self._bytes = self.layout.byte_set << self.low
        return self._bytes

    def may_share_bytes(self, other: "Footprint") -> bool:
        """Whether the two `byte_set`s overlap, which is mostly plain without going through their kilobytes."""
        if not self._is_mapped:
            return not other._is_mapped or other.threads != 0
        if not other._is_mapped:
            return self.threads != 0
        return self.low < other.high and other.low < self.high and self.byte_set & other.byte_set != 0

    def meets(self, other: "Footprint", relation: Relation, wave: int) -> bool:
        return self.layout.meets(other.layout, other._shift - self._shift, relation, wave)

    def meetings(self, other: "Footprint", relation: Relation, wave: int) -> Iterator[tuple[int, int]]:
        """Pairs of a thread of this footprint and one of `other` whose bytes overlap.

        Every thread that has a partner appears, but where many meet many, not with every partner.
        """
        return self.layout.meetings(other.layout, other._shift - self._shift, relation, wave)

    def partners_of(self, other: "Footprint") -> Integers:
        """For each thread of `other`, another thread whose bytes here overlap its own; or -1."""
        partners = np.full(len(other.starts), -1)
        if self.threads:
            starts, theirs = self.sorted_starts, other.sorted_threads
            first = starts.searchsorted(other.sorted_starts - self.size, "right")
            last = starts.searchsorted(other.sorted_starts + other.size, "left") - 1
            last -= self.sorted_threads[last] == theirs
            partners[theirs] = np.where(last >= first, self.sorted_threads.take(last, mode="clip"), -1)
        return partners

    def all_meetings(self, other: "Footprint", relation: Relation, wave: int) -> Iterator[tuple[int, int]]:
        """Every pair once, those that `meetings` gives first."""
        given = set()
        for pair in self.meetings(other, relation, wave):
            given.add(pair)
            yield pair
        if given:
            for pair in self.layout.meetings(other.layout, other._shift - self._shift, relation, wave, is_full=True):
                if pair not in given:
                    yield pair


class Footprints:
    """Equal footprints are one object, so what is learnt about a pair holds in every loop iteration."""

    def __init__(self, terms: Terms) -> None:
        self._threads = terms.threads
        self.linear = Linearizer(terms)
        self._of_access: dict[Access, Footprint] = {}
        self._known: dict[tuple[Number, int, int], Footprint] = {}
        self._outlines: dict[Hashable, Footprint] = {}

    def __call__(self, access: Access) -> Footprint:
        footprint = self._of_access.get(access)
        if footprint is None:
            key = (access.offset, access.size, access.guard.may)
            footprint = self._known.get(key)
            if footprint is None:
                footprint = self._known[key] = self._made_for(access)
            self._of_access[access] = footprint
        return footprint

    def _made_for(self, access: Access) -> Footprint:
        linear = self.linear(access.offset)
        starts = per_thread(concrete(linear.known), self._threads)
        footprint = Footprint(starts, access.size, access.guard.may, linear.factors)
        if footprint.flags & VARYING:
            moves: dict[object, int] = {}
            for unknown, step in linear.factors.items():
                move = value_range(unknown) if unknown.flags & VARYING else unknown, step
                moves[move] = moves.get(move, 0) + 1
            key = linear.known, access.size, access.guard.may, frozenset(moves.items())
            if (first := self._outlines.setdefault(key, footprint)) is not footprint:
                footprint._outline = first
        return footprint
