"""How many times over the lanes of one LDS instruction fall on the same bank."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import Footprint, Integers
from irscan.execution.events import Access, MemoryObject
from irscan.patterns.model import LaneGroups
from irscan.symbolic.arithmetic import from_bitset
from irscan.symbolic.nodes import VARYING

WORD = 4
IDLE = -1
_WIDTHS = (16, 8, 4, 2, 1)
_MAX_PIECES = 64


@dataclass
class Transfer:
    """One LDS instruction as the back end is likely to emit it: neighbouring accesses merged, long ones split."""

    access: Access
    starts: Integers
    width: int
    model: LaneGroups
    rows: Integers
    """The start of each lane, one row per group of lanes that is served together; `IDLE` for lanes that are off."""
    degree: int = 1
    count: int = 1
    """How often the trace holds it."""
    merged: list[Access] = field(default_factory=list)


def row_degrees(rows: Integers, width: int, banks: int) -> Integers:
    """For each row, the most distinct words that one bank must serve."""
    degrees: Integers = bank_loads(rows, width, banks).max(axis=1)
    return degrees


def bank_loads(rows: Integers, width: int, banks: int) -> Integers:
    """For each row and bank, the distinct words that the bank must serve."""
    words = np.sort(rows // WORD, axis=1)
    counted = words >= 0
    counted[:, 1:] &= words[:, 1:] != words[:, :-1]
    row, column = np.nonzero(counted)
    first = words[row, column]
    cells = [row * banks + (first + step) % banks for step in range(max(width // WORD, 1))]
    return np.bincount(np.concatenate(cells), minlength=len(rows) * banks).reshape(-1, banks)


class Banks:
    """The transfers of each array whose addresses are known, up to a shift that is the same for all threads."""

    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._groups: dict[tuple[str, int], Integers] = {}
        self._degrees: dict[tuple[bytes, int], int] = {}
        self.arrays: dict[MemoryObject, list[Transfer]] = {
            array: self._transfers(accesses) for array, accesses in facts.lds_arrays.items()
        }

    def _transfers(self, accesses: list[Access]) -> list[Transfer]:
        facts = self._facts
        bundles: dict[object, list[tuple[int, Access, Footprint]]] = {}
        for access in accesses:
            event, footprint = access.event, facts.footprints(access)
            if footprint.flags & VARYING or event.size is None or event.is_transposed:
                continue
            shape = (footprint.sorted_starts - footprint.low).tobytes(), footprint.sorted_threads.tobytes()
            is_fixed = bool(event.is_volatile or event.order or event.counter)
            together = facts.phases.phase_of(event), access.guard, frozenset(footprint.factors.items())
            key = shape, event.writes, together, event.index if is_fixed else -1
            bundles.setdefault(key, []).append((footprint.low, access, footprint))
        transfers: dict[object, Transfer] = {}
        for bundle in bundles.values():
            footprint = bundle[0][2]
            spread = int(np.gcd.reduce(footprint.sorted_starts - footprint.low))
            for start, width, members in _pieces(bundle, spread):
                access, starts = members[0], footprint.starts + (start - footprint.low)
                same = starts.tobytes(), width, footprint.threads, access.event.writes, access.event.instruction
                if same in transfers:
                    transfers[same].count += 1
                else:
                    transfers[same] = self._transfer(access, starts, width, footprint)
                    transfers[same].merged = members
        return list(transfers.values())

    def _transfer(self, access: Access, starts: Integers, width: int, footprint: Footprint) -> Transfer:
        target, key = self._facts.target, ("write" if access.event.writes else "read", max(width, WORD))
        if key not in self._groups:
            self._groups[key] = lane_groups(target.lanes[key], self._facts.launch.wave, len(starts))
        # An unknown shift, or an access out of bounds, can put starts below zero; whole turns of the banks are free.
        lift = -min(footprint.low, 0) * target.banks * WORD
        placed = np.append(np.where(from_bitset(footprint.threads, len(starts)), starts + lift, IDLE), IDLE)
        rows = placed[self._groups[key]]
        base = (footprint.low + lift + int(starts[0] - footprint.starts[0])) // WORD * WORD
        pattern = np.where(rows == IDLE, IDLE, rows - base).tobytes(), width
        if pattern not in self._degrees:
            self._degrees[pattern] = int(row_degrees(rows, width, target.banks).max())
        return Transfer(access, starts, width, target.lanes[key], rows, self._degrees[pattern])


def lane_groups(model: LaneGroups, wave: int, threads: int) -> Integers:
    """The threads of each group, one row each; -1 fills the places that no thread has."""
    period = max(max(group) for group in model.groups) + 1
    rows = [
        [start + lane if offset + lane < wave and start + lane < threads else -1 for lane in group]
        for first in range(0, threads, wave)
        for offset in range(0, wave, period)
        for start in [first + offset]
        for group in model.groups
    ]
    widest = max(map(len, rows))
    return np.array([row + [-1] * (widest - len(row)) for row in rows], np.int64)


def _pieces(bundle: list[tuple[int, Access, Footprint]], spread: int) -> Iterator[tuple[int, int, list[Access]]]:
    """Cuts each thread's runs of bytes into the widest aligned transfers. `spread` divides all lane distances."""
    ordered = sorted(bundle, key=lambda entry: entry[0])
    runs: list[tuple[int, int, list[tuple[int, Access]]]] = []
    for start, access, _ in ordered:
        if runs and start <= runs[-1][1]:
            runs[-1][2].append((start, access))
            runs[-1] = runs[-1][0], max(runs[-1][1], start + access.size), runs[-1][2]
        else:
            runs.append((start, start + access.size, [(start, access)]))
    for start, end, members in runs:
        for _ in range(_MAX_PIECES):
            width = next(size for size in _WIDTHS if start % size == spread % size == 0 and start + size <= end)
            yield start, width, [access for at, access in members if at < start + width and start < at + access.size]
            if (start := start + width) >= end:
                break
