"""Follows each value that one thread hands to another across a barrier, and looks for it in a second replay.

Accesses are cut into cells, the largest unit that all of them are made of, so it does not matter how a build merges,
splits or orders them. A read is identified by its thread, its cell and the phase of the write that it should see. So
a load may move, or be reused, over any barriers as long as nobody writes the cell in between.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from irscan.analysis.memory.layouts import Integers
from irscan.miscompile.replay.touches import Touch

Flags = NDArray[np.bool_]


@dataclass
class Cells:
    """One row for each cell that each thread touches in each of `touches`."""

    touches: Sequence[Touch]
    touch: Integers
    thread: Integers
    offset: Integers
    phase: Integers
    time: Integers
    is_certain: Flags
    cell: Integers

    @classmethod
    def of(cls, touches: Sequence[Touch], unit: int) -> "Cells":
        empty = [np.zeros(0, np.int64)]
        counts = [len(touch.threads) * (touch.access.size // unit) for touch in touches]
        threads = [touch.threads.repeat(touch.access.size // unit) for touch in touches]
        offsets = [(t.sorted_starts[:, None] + np.arange(0, t.access.size, unit)).ravel() for t in touches]
        certain = [touch.is_certain[rows] for touch, rows in zip(touches, threads, strict=True)]
        offset = np.concatenate(offsets or empty)
        return cls(
            touches,
            np.arange(len(touches)).repeat(counts),
            np.concatenate(threads or empty),
            offset,
            np.array([touch.phase for touch in touches], np.int64).repeat(counts),
            np.array([touch.time for touch in touches], np.int64).repeat(counts),
            np.concatenate(certain or empty).astype(np.bool_),
            offset,
        )

    def at(self, row: int) -> Touch:
        return self.touches[int(self.touch[row])]


class ReadsFrom:
    """The traffic through one array or buffer in two replays. Only touches with a known address are given.

    Every array of flags or rows here has one entry for each row of `reads`.
    """

    def __init__(self, before: Sequence[Touch], after: Sequence[Touch], phases: int) -> None:
        every = [*before, *after]
        self.unit = math.gcd(*(math.gcd(t.access.size, int(np.gcd.reduce(t.sorted_starts))) for t in every))
        self.reads = reads = Cells.of([touch for touch in before if not touch.event.writes], self.unit)
        self.writes = writes = Cells.of([touch for touch in before if touch.event.writes], self.unit)
        self.later_reads = Cells.of([touch for touch in after if touch.event.reads], self.unit)
        self.later_writes = Cells.of([touch for touch in after if touch.event.writes], self.unit)
        self._phases, self._threads = phases + 1, every[0].block
        self._number_cells((reads, writes, self.later_reads, self.later_writes))

        # Of the writes to a cell in one phase, a certain one comes last, and so stands for all of them.
        self._order = np.lexsort((writes.time, writes.is_certain, self._slot(writes.cell, writes.phase)))
        self._slots = self._slot(writes.cell, writes.phase)[self._order]
        self.source = self._last_write(reads.cell, reads.phase)
        """The row of `writes` that each read should see; -1 if there is none."""
        self.version = self._phase_of(self.source)
        self.is_fed = (self.source >= 0) & ~self._is_own() & ~self._is_disturbed()
        """Whether the value comes from another thread and an earlier phase."""

        later = self.later_reads
        self._later_version = self._phase_of(self._last_write(later.cell, later.phase))
        self.is_read_later = np.isin(
            self._owned(reads.cell, self.version, reads.thread),
            self._owned(later.cell, self._later_version, later.thread),
        )
        """Whether the second replay reads the cell while it should hold that value."""

    def _number_cells(self, tables: Sequence[Cells]) -> None:
        """Offsets into a buffer can be too far apart to be packed into one integer with a phase and a thread."""
        offsets = np.concatenate([table.offset for table in tables])
        low = int(offsets.min())
        distinct = np.unique(offsets) if int(offsets.max()) - low > 1 << 32 else None
        for table in tables:
            table.cell = (table.offset - low) // self.unit if distinct is None else distinct.searchsorted(table.offset)

    def _slot(self, cell: Integers, phase: Integers) -> Integers:
        return cell * self._phases + phase + 1

    def _owned(self, cell: Integers, phase: Integers, thread: Integers) -> Integers:
        return self._slot(cell, phase) * self._threads + thread

    def _last_write(self, cell: Integers, phase: Integers) -> Integers:
        rows = self._order[self._slots.searchsorted(self._slot(cell, phase)) - 1]
        return np.where((self.writes.cell[rows] == cell) & (self.writes.phase[rows] < phase), rows, -1)

    def _phase_of(self, rows: Integers) -> Integers:
        return np.where(rows >= 0, self.writes.phase[rows], -1)

    def _is_own(self) -> Flags:
        """A thread that stored the cell itself may keep the value, even if others stored the same."""
        reads, writes = self.reads, self.writes
        is_plain = np.array([touch.event.kind == "write" for touch in writes.touches])[writes.touch]
        stored = self._owned(writes.cell, writes.phase, writes.thread)[is_plain]
        return np.isin(self._owned(reads.cell, self.version, reads.thread), stored)

    def _is_disturbed(self) -> Flags:
        """Whether the cell is written in the read's own phase, other than by the reader afterwards."""
        reads, writes, order = self.reads, self.writes, self._order
        slots, starts = np.unique(self._slots, return_index=True)
        group = np.minimum(slots.searchsorted(wanted := self._slot(reads.cell, reads.phase)), len(slots) - 1)
        is_harmless = np.minimum.reduceat(writes.time[order], starts)[group] >= reads.time
        for extreme in (np.minimum, np.maximum):
            is_harmless &= extreme.reduceat(writes.thread[order], starts)[group] == reads.thread
        disturbed: Flags = (slots[group] == wanted) & ~is_harmless
        return disturbed

    def write_seen_later(self) -> Integers:
        """The row of the second replay's last write to each read's cell before the read; -1 if there is none."""
        reads, later = self.reads, self.later_writes
        if not len(later.cell):
            return np.full(len(reads.cell), -1)
        order = np.lexsort((later.time, slots := self._slot(later.cell, later.phase)))
        rows = order[slots[order].searchsorted(self._slot(reads.cell, reads.phase)) - 1]
        return np.where((later.cell[rows] == reads.cell) & (later.phase[rows] < reads.phase), rows, -1)

    def lacks_write(self, seen: Integers) -> Flags:
        """Whether what the second replay last writes before the read comes earlier than the write that is due."""
        lacking: Flags = self.is_fed & (np.append(self.later_writes.phase, -1)[seen] < self.version)
        return lacking

    def has_substitute(self) -> Flags:
        """Whether the reader has met the cell at another time, so that a compiler has a value to use in its place."""
        reads, writes, later = self.reads, self.writes, self.later_reads
        mine = reads.cell * self._threads + reads.thread
        written = writes.cell * self._threads + writes.thread
        return np.isin(mine, later.cell * self._threads + later.thread) | np.isin(mine, written)

    def substitute(self, row: int) -> Touch | None:
        """The reader's own last store to the cell, or its load of it in the second replay that is nearest in time."""
        cell, thread, phase = self.reads.cell[row], self.reads.thread[row], self.reads.phase[row]
        found = [
            table.at(other)
            for table in (self.later_reads, self.writes)
            for other in np.flatnonzero((table.cell == cell) & (table.thread == thread)).tolist()
            if table is self.later_reads or table.phase[other] < phase
        ]
        return max(found, key=lambda t: (t.phase < phase, -abs(t.phase - phase), t.event.writes), default=None)

    def write_in(self, row: int, phase: int) -> int | None:
        """The row of the first replay's last write to the read's cell, up to the end of `phase`."""
        found = int(self._last_write(self.reads.cell[row : row + 1], np.array([phase + 1]))[0])
        return found if found >= 0 else None
