"""How the threads of one access lie relative to each other. The instances of a template have the same few layouts."""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from irscan.symbolic.arithmetic import from_bitset, to_bitset

Integers = NDArray[np.int64]
IDLE = -1
# Each takes some tens of kilobytes at most.
_MAX_LAYOUTS_KEPT = 1024
# Answers on whether two layouts meet, which take a hundred bytes each.
_MAX_MEETINGS_KEPT = 100_000
_WAVE_DISTANCE_BITS = 56
_serials = count()
_meetings: dict[tuple[int, int, int, str, int], bool] = {}


class Relation(StrEnum):
    """Which pairs of threads a question is about."""

    ANY = "any"
    SAME_THREAD = "same thread"
    OTHER_THREAD = "other thread"
    OTHER_LANE = "other lane"
    OTHER_WAVE = "other wave"


class _Runs:
    """Each of `theirs` meets `ours` from its entry of `firsts` up to that of `ends`.

    With a `group`, it does not meet those that have the same quotient by that number as itself.
    """

    def __init__(self, ours: Integers, theirs: Integers, firsts: Integers, ends: Integers, group: int = 0) -> None:
        self.ours = ours
        self.theirs = theirs
        self.firsts = firsts
        self.ends = ends
        self.group = group


class Layout:
    """Each of `threads` touches `size` bytes at its entry of `starts`."""

    def __init__(self, starts: Integers, size: int, threads: int) -> None:
        self.starts = starts
        self.size = size
        self.threads = threads
        active = from_bitset(threads, len(starts)).nonzero()[0]
        self.sorted_threads: Integers = active[starts[active].argsort(kind="stable")]
        self.sorted_starts: Integers = starts[self.sorted_threads]
        self.low = int(self.sorted_starts[0]) if threads else 0
        self.high = int(self.sorted_starts[-1]) + size if threads else 0
        self._serial = next(_serials)
        self._grouped: dict[int, tuple[Integers, Integers]] = {}
        self._by_wave: dict[int, Layout] = {}
        self._bytes: int | None = None
        self._distances: bytes | None = None
        self._spacing: int | None = None

    @property
    def spacing(self) -> int:
        """The greatest number that divides all distances between the threads."""
        if self._spacing is None:
            self._spacing = int(np.gcd.reduce(self.sorted_starts - self.low))
        return self._spacing

    @property
    def byte_set(self) -> int:
        """The bytes touched, one bit each, counted from `low`."""
        if self._bytes is None:
            touched = np.zeros(self.high - self.low, np.bool_)
            touched[(self.sorted_starts - self.low)[:, None] + np.arange(self.size)] = True
            self._bytes = to_bitset(touched)
        return self._bytes

    @property
    def distances(self) -> bytes:
        """For each thread, how far from the lowest it starts, or `IDLE`."""
        if self._distances is None:
            is_active = from_bitset(self.threads, len(self.starts))
            self._distances = np.where(is_active, self.starts - self.low, IDLE).astype(np.int64).tobytes()
        return self._distances

    def meets(self, other: "Layout", shift: int, relation: Relation, wave: int) -> bool:
        """Whether `meetings` has any."""
        if self.high <= other.low + shift or other.high + shift <= self.low:
            return False
        key = self._serial, other._serial, shift, relation, wave
        known = _meetings.get(key)
        if known is None:
            if len(_meetings) >= _MAX_MEETINGS_KEPT:
                _meetings.clear()
            known = _meetings[key] = len(self._runs(other, shift, relation, wave).theirs) > 0
        return known

    def meetings(
        self, other: "Layout", shift: int, relation: Relation, wave: int, is_full: bool = False
    ) -> Iterator[tuple[int, int]]:
        """Pairs of a thread of this layout and one of `other`, moved by `shift`, whose bytes overlap.

        Every thread that has a partner appears, but where many meet many, not with every partner unless `is_full`.
        """
        if self.high <= other.low + shift or other.high + shift <= self.low:
            return
        runs = self._runs(other, shift, relation, wave)
        ours: list[int] = runs.ours.tolist()
        partners: list[int] = runs.theirs.tolist()
        firsts: list[int] = runs.firsts.tolist()
        ends: list[int] = runs.ends.tolist()
        group = runs.group or 1
        listed, left_out = (0, 0), -1
        for number, theirs in enumerate(partners):
            run, own_kind = (firsts[number], ends[number]), theirs // group if runs.group else -1
            # A run is listed for its first partner, and once more if that left out the partner's own kind.
            if run == listed and left_out in (-1, own_kind) and not is_full:
                for thread in _outermost(ours, run[0], run[1], group, own_kind):
                    yield thread, theirs
                continue
            is_new, listed, left_out = run != listed, run, -1
            for position in range(run[0], run[1]):
                if ours[position] // group != own_kind:
                    yield ours[position], theirs
                elif is_new:
                    left_out = own_kind

    def _runs(self, other: "Layout", shift: int, relation: Relation, wave: int) -> _Runs:
        if relation is Relation.SAME_THREAD:
            moved = other.starts + shift
            overlap = (self.starts < moved + other.size) & (moved < self.starts + self.size)
            threads = (overlap & from_bitset(self.threads & other.threads, len(overlap))).nonzero()[0]
            return _Runs(np.arange(len(overlap)), threads, threads, threads + 1)
        if relation is Relation.OTHER_LANE and len(self.starts) > wave:
            return self._per_wave(wave)._runs(other._per_wave(wave), shift, Relation.OTHER_THREAD, wave)
        first = self.sorted_starts.searchsorted(other.sorted_starts + (shift - self.size), "right")
        end = self.sorted_starts.searchsorted(other.sorted_starts + (shift + other.size), "left")
        wanted = (end > first).nonzero()[0]
        runs = _Runs(self.sorted_threads, other.sorted_threads[wanted], first[wanted], end[wanted])
        if relation is Relation.ANY or not len(wanted):
            return runs
        # Leaves out those who meet only their own kind: one group holds the whole run, and it is theirs.
        group = wave if relation is Relation.OTHER_WAVE else 1
        groups, changes = self._groups(group)
        kept = (changes[runs.ends - 1] != changes[runs.firsts]) | (groups[runs.firsts] != runs.theirs // group)
        return _Runs(runs.ours, runs.theirs[kept], runs.firsts[kept], runs.ends[kept], group)

    def _groups(self, group: int) -> tuple[Integers, Integers]:
        """The wave, or thread, of each sorted entry, and how often that has changed up to there."""
        if group not in self._grouped:
            groups = self.sorted_threads // group
            changes = np.zeros(len(groups), np.int64)
            np.cumsum(groups[1:] != groups[:-1], out=changes[1:])
            self._grouped[group] = groups, changes
        return self._grouped[group]

    def _per_wave(self, wave: int) -> "Layout":
        """The same with each wave moved to a place of its own, so that only its lanes can meet."""
        if wave not in self._by_wave:
            moved = self.starts + (np.arange(len(self.starts)) // wave << _WAVE_DISTANCE_BITS)
            self._by_wave[wave] = Layout(moved, self.size, self.threads)
        return self._by_wave[wave]


def _outermost(threads: list[int], first: int, end: int, group: int, own_kind: int) -> list[int]:
    """The first and the last of a run of threads that are of another wave, or thread, than `own_kind`."""
    last = end - 1
    while first <= last and threads[first] // group == own_kind:
        first += 1
    while first < last and threads[last] // group == own_kind:
        last -= 1
    return [threads[first], threads[last]] if first < last else threads[first : last + 1]


@lru_cache(_MAX_LAYOUTS_KEPT)
def layout_of(starts: bytes, size: int, threads: int) -> Layout:
    return Layout(np.frombuffer(starts, np.int64), size, threads)
