"""Sets of signed integers, as sorted runs that neither overlap nor touch."""

from collections.abc import Iterable
from functools import cache

Intervals = tuple[tuple[int, int], ...]


@cache
def every(bits: int) -> Intervals:
    return ((-(1 << bits - 1), (1 << bits - 1) - 1),)


def only(value: int) -> Intervals:
    return ((value, value),)


def single(values: Intervals) -> int | None:
    return values[0][0] if len(values) == 1 and values[0][0] == values[0][1] else None


def contains(values: Intervals, value: int) -> bool:
    return any(low <= value <= high for low, high in values)


def count(values: Intervals) -> int:
    return sum(high - low + 1 for low, high in values)


def members(values: Intervals) -> list[int]:
    return [value for low, high in values for value in range(low, high + 1)]


def union(runs: Iterable[tuple[int, int]]) -> Intervals:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(run for run in runs if run[0] <= run[1]):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], high)
        else:
            merged.append((low, high))
    return tuple(merged)


def intersection(ours: Intervals, theirs: Intervals) -> Intervals:
    return tuple((max(a, c), min(b, d)) for a, b in ours for c, d in theirs if a <= d and c <= b)


def complement(values: Intervals, bits: int) -> Intervals:
    ((low, high),) = every(bits)
    starts, ends = [low, *(end + 1 for _, end in values)], [*(start - 1 for start, _ in values), high]
    return union(zip(starts, ends, strict=True))


def wrapped(values: Intervals, shift: int, bits: int) -> Intervals:
    """Each value plus `shift`, as a number of that many bits. The sums must lie within one turn of the range."""
    moved = [(low + shift + turn, high + shift + turn) for low, high in values for turn in (0, 1 << bits, -1 << bits)]
    return intersection(union(moved), every(bits))


def below(bound: int, bits: int, is_signed: bool) -> Intervals:
    """The numbers that are less than `bound`, which is written as a signed number either way."""
    if is_signed:
        return union([(every(bits)[0][0], bound - 1)])
    return wrapped(union([(0, bound % (1 << bits) - 1)]), 0, bits)
