"""The words for bytes, threads and synchronizing events that all views share."""

from collections.abc import Iterable, Sequence

from irscan.core.wording import count
from irscan.views.model import BarrierView, Bytes

SHAPE_SOURCES = {
    "attribute": "from its attributes",
    "option": "from --block-size",
    "launch": "from its launch",
    "guess": "a guess; --block-size sets it",
}


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run of consecutive numbers."""
    found: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        if found and found[-1][1] == number - 1:
            found[-1] = found[-1][0], number
        else:
            found.append((number, number))
    return found


def ranges_text(ranges: Sequence[tuple[int, int]], limit: int = 3, prefix: str = "") -> str:
    """Such as `0..3, 8, 12..15`; beyond `limit` ranges, the middle ones are left out."""
    parts = [f"{prefix}{first}" + (f"..{last}" if last != first else "") for first, last in ranges]
    return ", ".join(parts if len(parts) <= limit else [*parts[: limit - 1], "...", parts[-1]])


def bytes_text(touched: Bytes) -> str:
    ranges = touched.ranges
    if len(ranges) > 2 or touched.has_gaps:
        known = f"{touched.count} bytes in {ranges[0][0]}..{ranges[-1][1]}"
    else:
        known = ranges_text(ranges)
    if not touched.has_unknown:
        return known
    return f"{known} and unknown" if known else "unknown"


def separation_text(barrier: BarrierView) -> str:
    if barrier.pairs:
        return f"separates {count(len(barrier.pairs), 'pair')}" + ("" if barrier.is_complete else ", and perhaps more")
    return "separates none" if barrier.is_complete else "none found, but it may order what could not be decided"


def threads_text(threads: Sequence[int]) -> str:
    found = runs(threads)
    if len(found) > 2:
        return f"{len(threads)} threads"
    return f"{'threads' if len(threads) > 1 else 'thread'} {ranges_text(found)}"
