"""Sets of 32-bit numbers, as sorted intervals that neither overlap nor touch."""

from collections.abc import Iterable

WORD = 0xFFFFFFFF
Intervals = tuple[tuple[int, int], ...]
"""Each includes both of its ends."""
EVERYTHING: Intervals = ((0, WORD),)


def span(low: int, high: int) -> Intervals:
    return ((low, high),) if low <= high else ()


def normalized(intervals: Iterable[tuple[int, int]]) -> Intervals:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(intervals):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        elif low <= high:
            merged.append((low, high))
    return tuple(merged)


def union(first: Intervals, second: Intervals) -> Intervals:
    return first if first == second else normalized((*first, *second))


def intersection(first: Intervals, second: Intervals) -> Intervals:
    return tuple((max(a, c), min(b, d)) for a, b in first for c, d in second if a <= d and c <= b)


def complement(intervals: Intervals) -> Intervals:
    lows, highs = (0, *(high + 1 for _, high in intervals)), (*(low - 1 for low, _ in intervals), WORD)
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)


def shifted(intervals: Intervals, distance: int) -> Intervals:
    """Each number plus `distance`, wrapping around."""
    pieces = []
    for low, high in intervals:
        start, end = low + distance & WORD, high + distance & WORD
        pieces += [(start, end)] if start <= end else [(start, WORD), (0, end)]
    return normalized(pieces)


def before_right_shift(intervals: Intervals, bits: int) -> Intervals:
    """The numbers that a logical shift by `bits` takes into the set."""
    return intersection(tuple((low << bits, (high + 1 << bits) - 1) for low, high in intervals), EVERYTHING)
