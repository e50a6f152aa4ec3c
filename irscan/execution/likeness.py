"""Whether two rounds of a loop use LDS and barriers alike, so that a third would show nothing new."""

from collections.abc import Sequence

from irscan.execution.events import Access, Barrier, Commit, Drain, Event, MemoryEvent
from irscan.symbolic.nodes import BEYOND, DATA, flags_of


def are_alike(earlier: Sequence[Event], later: Sequence[Event]) -> bool:
    """Never for a pipeline of waits, whose depth shows only over more rounds."""
    ours, theirs = _cooperative(earlier), _cooperative(later)
    return len(ours) == len(theirs) and all(map(_is_repeat, ours, theirs))


def _cooperative(events: Sequence[Event]) -> list[Event]:
    return [
        each
        for each in events
        if isinstance(each, Barrier | Drain | Commit) or (isinstance(each, MemoryEvent) and each.space == "lds")
    ]


def _is_repeat(first: Event, second: Event) -> bool:
    if first.instruction is not second.instruction or first.guard.may != second.guard.may:
        return False
    if isinstance(first, Barrier) and isinstance(second, Barrier):
        return first.kind == "barrier" and first.id == second.id
    if not isinstance(first, MemoryEvent) or not isinstance(second, MemoryEvent) or first.counter:
        return False
    return len(first.accesses) == len(second.accesses) and all(map(_is_same_place, first.accesses, second.accesses))


def _is_same_place(first: Access, second: Access) -> bool:
    """Each round has unknowns of its own for its data and for the late rounds of inner loops."""
    is_unknown = flags_of(first.offset) & flags_of(second.offset) & (DATA | BEYOND)
    return first.object is second.object and (first.offset == second.offset or bool(is_unknown))
