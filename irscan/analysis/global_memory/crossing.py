"""Finds two accesses, at least one a write, that run through one buffer as a row and a column do.

Whether these meet hangs on run-time indices, so neither a race nor its absence can be shown.
"""

from functools import partial

import numpy as np

from irscan.analysis.global_memory.buffers import Buffer, is_plain
from irscan.analysis.global_memory.search import MAX_KNOWN_DISTANCE, Search
from irscan.execution.events import Access
from irscan.symbolic.nodes import DATA, VARYING, flags_of

# Pairs that are looked at in one buffer. Kernels with more nearly always have a crossing among the first.
_MAX_PAIRS = 5_000


def first_crossing(search: Search, buffer: Buffer) -> Access | None:
    """The later access of the first such pair with no barrier between, or the one at which the search gives up."""
    accesses = [each for each in buffer.accesses if is_plain(each)]
    if len(accesses) < 2:
        return None
    ways = {(each.offset, each.guard.may): _way(search, each) for each in accesses}
    if len(set(ways.values())) == 1 and () not in ways.values():
        return None
    guards, pairs_left = search.facts.guards, search.facts.scaled(_MAX_PAIRS)
    for position, second in enumerate(accesses):
        rivals = filter(partial(_may_cross, second), reversed(accesses[:position]))
        for first, unparted in search.unparted(rivals, second):
            if (pairs_left := pairs_left - 1) < 0:
                return second
            way = ways[first.offset, first.guard.may]
            if way and way == ways[second.offset, second.guard.may]:
                continue
            if _are_unrelated(search, first, second) and guards.both(unparted, second.guard).may:
                return second
    return None


def _may_cross(first: Access, second: Access) -> bool:
    """Scatters by data are taken to keep apart from other stores."""
    if first.event.writes and second.event.writes:
        return not any(flags_of(each.offset) & DATA and flags_of(each.offset) & VARYING for each in (first, second))
    return first.event.writes or second.event.writes


def _way(search: Search, access: Access) -> tuple[object, ...]:
    """Equal for accesses that keep each thread to its own elements, given that strides and offsets keep apart.

    Empty if several threads touch one address.
    """
    if access.guard.may.bit_count() == 1:
        return (access.guard.may,)
    if not flags_of(access.offset) & VARYING:
        return ()
    starts = search.any_block.per_thread(access.offset)
    return ((starts - starts[:1]).tobytes(),)


def _are_unrelated(search: Search, first: Access, second: Access) -> bool:
    """Whether the distances between the addresses are not simply known, which the search for races covers."""
    a, b = (search.any_block.per_thread(each.offset) for each in (first, second))
    return bool(np.abs(a[:1] - b).max() >= MAX_KNOWN_DISTANCE or np.abs(a - b[:1]).max() >= MAX_KNOWN_DISTANCE)
