"""Tells the pairs of threads whose meeting on the same bytes can change a result from those that are harmless."""

from collections.abc import Callable
from functools import cached_property

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import stored_values
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access, MemoryEvent


class HarmfulPairs:
    """A `PairFilter` that passes over harmless pairs: the same value stored twice, or a value read and dropped."""

    def __init__(self, facts: KernelFacts, first: Access, second: Access) -> None:
        self._facts = facts
        self._first = first
        self._second = second

    def __call__(self, ours: int, theirs: int) -> bool:
        return self._matters(ours, theirs)

    @property
    def are_none(self) -> bool:
        """A quick way out for the commonest meeting: all the lanes of a wave store one value in one place."""
        old, new = self._values
        if old is None or new is None or self._first.offset != self._second.offset:
            return False
        footprint = self._facts.footprints(self._first)
        starts, size = footprint.starts, self._first.size
        if old != new or size != self._second.size or ((starts - starts[0]) % size).any():
            return False
        places = starts.tolist()
        return len(set(zip(places, old, strict=True))) == len(set(places))

    @cached_property
    def _values(self) -> tuple[list[int] | None, list[int] | None]:
        old = self._stored(self._first.event)
        return old, old if self._first is self._second else self._stored(self._second.event)

    @cached_property
    def _matters(self) -> Callable[[int, int], bool]:
        first, second = self._first, self._second
        a, b = self._facts.footprints(first).starts, self._facts.footprints(second).starts
        old, new = self._values
        if old is not None and new is not None:
            is_aligned = first.size == second.size
            return lambda i, j: old[i] != new[j] or not (old[i] == 0 or (is_aligned and a[i] == b[j]))
        if first.event.writes and second.event.writes:
            return lambda _, __: True
        if second.event.writes:
            read, write = first.event, second.event
            if first.offset == second.offset and read.result and write.stored and read.result() is write.stored():
                return lambda i, j: bool(a[i] != b[j])
            users = self._facts.get(Usage).threads_using(first.event)
            return lambda i, _: bool(users >> i & 1)
        users = self._facts.get(Usage).threads_using(second.event)
        guards = self._facts.guards
        # A reader that has itself just stored the same value there gets that value whoever comes last.
        repeats = 0 if old is None else ~guards.without(second.guard, first.guard).may
        return lambda i, j: (
            bool(users >> j & 1) and not (repeats >> j & 1 and a[i] == a[j] and old and old[i] == old[j])
        )

    def _stored(self, event: MemoryEvent) -> list[int] | None:
        return stored_values(event, self._facts.launch.threads)
