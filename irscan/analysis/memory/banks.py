"""How many times over the lanes of one LDS instruction fall on the same bank."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.layouts import IDLE, Integers
from irscan.core.findings import Finding
from irscan.execution.events import Access, MemoryObject
from irscan.patterns.model import LaneGroups
from irscan.patterns.target import Target
from irscan.symbolic.nodes import VARYING

WORD = 4
LANE_GROUPS = "lane_groups"
"""The key of `Finding.details` that names the kind and width of transfer whose lane groups a finding rests on."""
_WIDTHS = (16, 8, 4, 2, 1)
# A longer copy repeats the same pattern, so its first pieces tell all.
_MAX_PIECES = 64
# The instances of a template have the same few patterns, of some kilobytes each.
_MAX_PATTERNS_KEPT = 1024


@dataclass(slots=True)
class Transfer:
    """One LDS instruction as the back end is likely to emit it: neighbouring accesses merged, long ones split."""

    access: Access
    merged: list[Access]
    footprint: Footprint
    low: int
    """Where its lowest lane starts; the others lie as in `footprint`."""
    width: int
    target: Target
    wave: int
    degree: int
    _rows: Integers | None = field(default=None, init=False)

    @property
    def model(self) -> LaneGroups:
        return self.target.lanes[_lane_key(self.access, self.width)]

    @property
    def starts(self) -> Integers:
        return self.footprint.starts + (self.low - self.footprint.low)

    @property
    def rows(self) -> Integers:
        """The start of each lane, one row per group of lanes that is served together; `IDLE` for lanes that are off."""
        # An unknown shift, or an access out of bounds, can put starts below zero; whole turns of the banks are free.
        if self._rows is None:
            lift = -min(self.footprint.low, 0) * self.target.banks * WORD
            self._rows = _rows(self.footprint.layout.distances, self.low + lift, self.model, self.wave)
        return self._rows


def _rows(pattern: bytes, low: int, model: LaneGroups, wave: int) -> Integers:
    distances = np.frombuffer(pattern, np.int64)
    placed = np.append(np.where(distances == IDLE, IDLE, distances + low), IDLE)
    rows: Integers = placed[lane_groups(model, wave, len(distances))]
    return rows


@lru_cache(_MAX_PATTERNS_KEPT)
def _degree(pattern: bytes, byte_in_word: int, width: int, model: LaneGroups, wave: int, banks: int) -> int:
    """Moving all lanes by whole words only renames the banks."""
    return int(row_degrees(_rows(pattern, byte_in_word, model, wave), width, banks).max())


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
        self._variants: dict[tuple[str, int], list[LaneGroups]] = {}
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
            is_fixed = bool(event.is_volatile or event.order or event.counter)
            together = facts.phases.phase_of(event), access.guard, footprint.family
            key = footprint.layout.distances, event.writes, together, event.index if is_fixed else -1
            bundles.setdefault(key, []).append((footprint.low, access, footprint))
        transfers: dict[object, Transfer] = {}
        for bundle in bundles.values():
            footprint = bundle[0][2]
            pattern = footprint.layout.distances
            for start, width, members in _pieces(bundle, footprint.layout.spacing):
                same = pattern, start, width, members[0].event.writes, members[0].event.instruction
                if same not in transfers:
                    transfers[same] = self._transfer(members, footprint, start, width)
        return list(transfers.values())

    def _transfer(self, members: list[Access], footprint: Footprint, low: int, width: int) -> Transfer:
        target, wave, access = self._facts.target, self._facts.launch.wave, members[0]
        key = _lane_key(access, width)

        def degree_in(model: LaneGroups) -> int:
            return _degree(footprint.layout.distances, low % WORD, width, model, wave, target.banks)

        # A verdict that has not asked for this target's own lane groups can be reused on others.
        if key not in self._variants:
            self._variants[key] = [LaneGroups(groups, verified=False) for groups in target.lane_variants[key]]
        is_free = all(degree_in(model) <= 1 for model in self._variants[key])
        return Transfer(
            access, members, footprint, low, width, target, wave, 1 if is_free else degree_in(target.lanes[key])
        )


def _lane_key(access: Access, width: int) -> tuple[str, int]:
    return "write" if access.event.writes else "read", max(width, WORD)


def with_lane_assumption(finding: Finding, target: Target) -> Finding:
    """This is said last, since targets that share a verdict can differ in whether their lane groups are verified."""
    used = finding.details.get(LANE_GROUPS)
    if used is None or target.lanes[used["kind"], max(used["width"], WORD)].verified:
        return finding
    assumption = f"the bank model of {target.name} for {used['width']}-byte {used['kind']}s, which is unverified"
    return replace(finding, assumptions=(assumption, *finding.assumptions))


@lru_cache(_MAX_PATTERNS_KEPT)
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
