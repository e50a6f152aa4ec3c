"""Which bytes of LDS and of local arrays hold what was computed from an unwritten value."""

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import Integers
from irscan.execution.events import Access, MemoryObject
from irscan.execution.frames import Frame
from irscan.ir.model import Value
from irscan.symbolic.arithmetic import Flags, from_bitset, to_bitset

# More than any GPU has, for arrays whose size only the launch knows.
_MAX_LDS_BYTES = 1 << 19


class TaintedLds:
    """Unless it is strict, an access at an unknown address is taken to meet every other in its array."""

    def __init__(self, facts: KernelFacts, is_strict: bool) -> None:
        self._facts = facts
        self._is_strict = is_strict
        self._bytes: dict[MemoryObject, Flags] = {}
        self._anywhere: set[MemoryObject] = set()

    def read(self, access: Access) -> int:
        """The threads that get garbage."""
        array, footprint = access.object, self._facts.footprints(access)
        marks = self._bytes.get(array)
        if not self._is_strict and (array in self._anywhere or (marks is not None and not footprint.is_known)):
            return footprint.threads
        if marks is None or not footprint.is_known:
            return 0
        return to_bitset(np.logical_or.reduce(marks[_places(footprint, marks)], axis=1)) & footprint.threads

    def write(self, access: Access, spoiling: int, cleaning: int) -> None:
        array, footprint, count = access.object, self._facts.footprints(access), self._facts.launch.threads
        if not footprint.is_known:
            if spoiling:
                self._anywhere.add(array)
            return
        if spoiling and array not in self._bytes:
            self._bytes[array] = np.zeros((array.size or _MAX_LDS_BYTES) + 1, np.bool_)
        if (marks := self._bytes.get(array)) is not None:
            places = _places(footprint, marks)
            if access.event.kind == "write":
                marks[places[from_bitset(cleaning & footprint.threads, count)]] = False
            marks[places[from_bitset(spoiling, count)]] = True
            marks[-1] = False


def _places(footprint: Footprint, marks: Flags) -> Integers:
    """A row of byte positions for each thread. All those outside the array go to the spare last mark."""
    places = footprint.starts[:, None] + np.arange(footprint.size)
    return np.where((places >= 0) & (places < len(marks)), places, -1)


class TaintedSlots:
    """For each byte of a stack slot, the threads in which it holds garbage. The position None is any byte."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._slots: dict[MemoryObject, dict[int | None, int]] = {}

    @property
    def holds_garbage(self) -> bool:
        return bool(self._slots)

    def _targets(self, pointer: Value, frame: Frame, size: int | None) -> list[tuple[MemoryObject, range | None]]:
        if "private" not in self._facts.sites.origins.spaces(pointer):
            return []
        targets: list[tuple[MemoryObject, range | None]] = []
        for each in self._facts.trace.values.pointer(pointer, frame).addresses:
            if each.object.space == "private":
                start = each.offset
                targets.append((each.object, range(start, start + size) if isinstance(start, int) and size else None))
        return targets

    def read(self, pointer: Value, frame: Frame, size: int | None) -> int:
        if not self._slots:
            return 0
        threads = 0
        for slot, places in self._targets(pointer, frame, size):
            marks = self._slots.get(slot, {})
            for place in marks if places is None else (None, *places):
                threads |= marks.get(place, 0)
        return threads

    def write(self, pointer: Value, frame: Frame, size: int | None, spoiling: int, cleaning: int) -> None:
        if not spoiling and not self._slots:
            return
        for slot, places in self._targets(pointer, frame, size):
            if spoiling or slot in self._slots:
                marks = self._slots.setdefault(slot, {})
                if places is None:
                    marks[None] = marks.get(None, 0) | spoiling
                else:
                    marks.update({place: marks.get(place, 0) & ~cleaning | spoiling for place in places})
