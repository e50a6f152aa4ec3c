"""Tells the pairs of threads whose meeting on the same bytes can change a result from those that are harmless."""

import math

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.equality import Signatures
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access, MemoryEvent
from irscan.symbolic.arithmetic import Lanes
from irscan.symbolic.model import terms_in
from irscan.symbolic.nodes import VARYING, Number, flags_of


def stored_by(event: MemoryEvent) -> Number | None:
    return event.stored() if event.kind == "write" else None


def stores_back(read: Access, write: Access) -> bool:
    """Whether the write puts the very value that was read back in its place."""
    if read.offset != write.offset or (result := read.event.result()) is None:
        return False
    return result == stored_by(write.event)


class HarmfulPairs:
    """A `PairFilter` that passes over harmless pairs: the same value stored twice, or a value read and dropped."""

    def __init__(self, facts: KernelFacts, first: Access, second: Access) -> None:
        self._facts = facts
        self._first = first
        self._second = second
        self._footprints = facts.footprints(first), facts.footprints(second)
        self.has_excused = False
        """Whether any pair was passed over."""
        a, b = self._footprints
        steps = [a.layout.spacing, b.layout.spacing, *a.factors.values(), *b.factors.values()]
        self.is_aligned = a.size == b.size and math.gcd(a.low - b.low, *steps) % a.size == 0
        """Whether bytes that overlap at all are the very same bytes."""
        self._using: tuple[int, int] | None = None
        self._are_none: bool | None = None
        self._stores_back: bool | None = None
        self._values: list[Lanes] | None = None

    def __call__(self, ours: int, theirs: int) -> bool:
        matters = self._matters(ours, theirs)
        self.has_excused |= not matters
        return matters

    def _matters(self, ours: int, theirs: int) -> bool:
        first, second = self._first.event, self._second.event
        a, b = self._footprints
        is_same_place = self.is_aligned or (
            a.is_comparable(b) and a.size == b.size and a.starts[ours] == b.starts[theirs]
        )
        if first.writes and second.writes:
            if not (values := self._stored_values()):
                return True
            old, new = values[0][ours], values[1][theirs]
            return bool(old != new or not (old == 0 or is_same_place))
        if second.writes:
            return bool(self.using[0] >> ours & 1) and not (is_same_place and self._is_stored_back())
        if not self.using[1] >> theirs & 1:
            return False
        # A reader that has itself just stored the same value there gets that value whoever comes last.
        has_stored = not self._facts.guards.without(self._second.guard, self._first.guard).may >> theirs & 1
        if not (has_stored and not a.flags & VARYING and a.starts[ours] == a.starts[theirs]):
            return True
        stored = self._signatures(first)
        return stored is None or bool(stored[ours] != stored[theirs])

    @property
    def using(self) -> tuple[int, int]:
        """For each access, the threads for which it has an effect."""
        if self._using is None:
            self._using = self._threads_using(self._first), self._threads_using(self._second)
        return self._using

    def _threads_using(self, access: Access) -> int:
        return access.guard.may if access.event.writes else self._facts.get(Usage).threads_using(access.event)

    @property
    def are_none(self) -> bool:
        """A quick way out for the commonest meetings, such as all threads storing one value in one place."""
        if self._are_none is None:
            self._are_none = self._are_all_harmless()
            self.has_excused |= self._are_none
        return self._are_none

    def _are_all_harmless(self) -> bool:
        if not all(self.using):
            return True
        if not self._second.event.writes:
            return self._rereads_shared_value()
        if not (stored := self._stored_values()):
            return False
        a, b = self._footprints
        values = np.concatenate((stored[0][a.sorted_threads], stored[1][b.sorted_threads]))
        if not values.any() or (self.is_aligned and (values == values[0]).all()):
            return True
        if not (self.is_aligned and a.is_comparable(b)):
            return False
        places = np.concatenate((a.sorted_starts, b.sorted_starts))
        order = places.argsort(kind="stable")
        places, values = places[order], values[order]
        return not ((places[1:] == places[:-1]) & (values[1:] != values[:-1])).any()

    def _rereads_shared_value(self) -> bool:
        """Whether all threads store one value in one place, and each reader is among them."""
        written, guards = self._footprints[0], self._facts.guards
        is_one_place = not written.flags & VARYING and written.high - written.low == written.size
        if not is_one_place or guards.without(self._second.guard, self._first.guard).may:
            return False
        stored = stored_by(self._first.event)
        return stored is not None and not flags_of(stored) & VARYING

    def _is_stored_back(self) -> bool:
        if self._stores_back is None:
            self._stores_back = stores_back(self._first, self._second)
        return self._stores_back

    def _stored_values(self) -> list[Lanes]:
        """Equal entries stand for equal values; empty unless both accesses store values that can be compared."""
        if self._values is None:
            first, second = self._first.event, self._second.event
            self._values = []
            if first.kind == "write" and second.kind == "write" and not self._may_be_other_round():
                old, new = self._signatures(first), self._signatures(second)
                self._values = [] if old is None or new is None else [old, new]
        return self._values

    def _may_be_other_round(self) -> bool:
        """Whether one term may stand for two values, because each access is in a later round of its own."""
        first, second = self._first.event, self._second.event
        if self._first is self._second or not (first.is_beyond and second.is_beyond):
            return False
        spans = [frame.summary.rounds.times for frame in first.frame.outwards() if frame.summary]
        return any(term.born in span for term in terms_in([stored_by(first) or 0]) for span in spans)

    def _signatures(self, event: MemoryEvent) -> Lanes | None:
        value = stored_by(event)
        return None if value is None else self._facts.get(Signatures).of(value)
