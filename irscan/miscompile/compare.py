"""Decides what one pair of replays shows: which hand-overs between threads the second build has lost."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from irscan.analysis.memory.layouts import Integers
from irscan.execution.events import Divide, MemoryEvent
from irscan.execution.launch import Launch
from irscan.ir.model import Constant, Instruction
from irscan.miscompile.reads_from import Cells, Flags, ReadsFrom
from irscan.miscompile.replay.machine import Replay, replay
from irscan.miscompile.replay.needs import needed_loads
from irscan.miscompile.replay.scenario import Scenario
from irscan.miscompile.replay.touches import ANY_LDS, Touch, settle
from irscan.program.sites import Sites
from irscan.symbolic.arithmetic import from_bitset
from irscan.symbolic.nodes import Term

LOAD_FORWARDED, STORE_DROPPED = "load-forwarded", "store-dropped"
UNKNOWN_ADDRESS = "an address depends on values that the replay cannot compute"
UNKNOWN_BRANCH = "an access is missing, but under a condition that the replay cannot compute"
UNEXPLAINED = "a read is missing, and nothing was found that takes its place"
MOVED_WRITE = "a write has moved across a barrier, and the replay cannot compute its value"
OTHER_BARRIERS = "the two builds do not pass the same barriers"
OTHER_ARRAYS = "the compiler has split or renamed the array"
# Readers of a missing store that are asked whether they miss its value; the threads of one store are much alike.
_MAX_READERS_TRIED = 24
# Where a first look ends. Later rounds of a loop repeat the early ones; what follows the loop gets a thorough replay.
_MAX_QUICK_BARRIERS = 96


@dataclass(frozen=True)
class Fault:
    """`reader` should get from `read` what `writer` stored with `write`, and in the second build does not."""

    rule: str
    read: Touch
    write: Touch
    reader: int
    writer: int
    offset: int
    substitute: Touch | None = None
    """The access whose value the reader has instead."""

    @property
    def culprit(self) -> Touch:
        return self.read if self.rule == LOAD_FORWARDED else self.write


@dataclass
class Comparison:
    """Replays both builds on one scenario."""

    before: Sites
    after: Sites
    launch: Launch
    scenario: Scenario
    wanted: Collection[Instruction]
    """The accesses of both builds to compare."""
    is_thorough: bool = False
    """Whether the replays go on to the kernel's end, however many barriers that takes."""
    faults: list[Fault] = field(default_factory=list)
    open: dict[Instruction, str] = field(default_factory=dict)
    """The accesses of the first build about which no verdict was reached, and why."""
    compared: set[Instruction] = field(default_factory=set)
    obstacle: str = ""
    """Why the comparison ended before the kernel did."""

    def run(self) -> "Comparison":
        barriers = None if self.is_thorough else _MAX_QUICK_BARRIERS
        self.first, self.second = (
            replay(sites, self.launch, self.scenario, (), barriers, self.is_thorough)
            for sites in (self.before, self.after)
        )
        self.obstacle = self.first.cut or self.second.cut
        self.phases, is_aligned = self._common_phases()
        old, new = self._touches(self.first), self._touches(self.second)
        self._steering = set(self.first.machine.simulated.steering)
        self._unread = {key for key, touches in old.items() if touches[0].event.space == "lds"}
        self._unread -= {key for key, touches in new.items() if any(touch.event.reads for touch in touches)}
        for key, touches in old.items():
            self.compared.update(touch.event.instruction for touch in touches)
            unplaced = ANY_LDS if touches[0].event.space == "lds" else ""
            if key != unplaced and not self._was_replaced(key, new):
                self._compare(touches + old.get(unplaced, []), new.get(key, []) + new.get(unplaced, []))
            else:
                self._leave_open(touches, UNKNOWN_ADDRESS if key == unplaced else OTHER_ARRAYS)
        if self.faults:
            self._drop_consequences(is_aligned)
        if not is_aligned and not self.faults:
            self.compared, self.obstacle = set(), OTHER_BARRIERS
        return self

    def _common_phases(self) -> tuple[int, bool]:
        """How many phases can be compared, and whether the builds agree on the barriers as far as both ran."""
        first, second = self.first, self.second
        for phase, (a, b) in enumerate(zip(first.machine.barriers, second.machine.barriers, strict=False)):
            if a.guard.must & ~b.guard.may or b.guard.must & ~a.guard.may:
                return phase + 1, False
        shorter, longer = sorted((first, second), key=lambda run: (len(run.machine.barriers), not run.cut))
        if len(shorter.machine.barriers) == len(longer.machine.barriers):
            return shorter.phases, True
        return shorter.phases, bool(shorter.cut)

    def _touches(self, run: Replay) -> dict[str, list[Touch]]:
        found: dict[str, list[Touch]] = defaultdict(list)
        for event in run.events:
            if isinstance(event, MemoryEvent) and event.instruction in self.wanted:
                for touch in run.machine.touches_of(event):
                    if touch.phase < self.phases:
                        found[touch.key].append(touch)
        return dict(found)

    def _was_replaced(self, key: str, new: dict[str, list[Touch]]) -> bool:
        """LLVM splits an internal array with constant indices into one variable for each element."""
        old_names, new_names = self.before.kernel.module.variables, self.after.kernel.module.variables
        is_gone = key.startswith("@") and key[1:] not in new_names
        return is_gone and any(other.startswith("@") and other[1:] not in old_names for other in new)

    def _leave_open(self, touches: Sequence[Touch], reason: str) -> None:
        for touch in touches:
            self.open.setdefault(touch.event.instruction, reason)

    def _compare(self, old: list[Touch], new: list[Touch]) -> None:
        written = min((touch.phase for touch in old if touch.event.writes), default=self.phases)
        last_read = max((touch.phase for touch in old if not touch.event.writes), default=-1)
        if written >= last_read or _holds_one_constant(old):
            return
        self._leave_open([touch for touch in old if touch.starts is None], UNKNOWN_ADDRESS)
        placed = [touch for touch in old if touch.starts is not None]
        if not any(touch.event.writes for touch in placed) or all(touch.event.writes for touch in placed):
            return
        flow = ReadsFrom(placed, [touch for touch in new if touch.starts is not None], self.phases)
        seen = flow.write_seen_later()
        reads, is_unwritten = flow.reads, flow.lacks_write(seen)
        is_unread = flow.is_fed & ~flow.is_read_later
        if not (is_unwritten.any() or is_unread.any()):
            return
        if (size := placed[0].access.object.size) is not None:
            is_inside = (reads.offset >= 0) & (reads.offset < size)
            is_unwritten, is_unread = is_unwritten & is_inside, is_unread & is_inside
        # An access with an unknown address may be the one that seems to be missing.
        may_be_written = _any_between(flow, [t for t in old + new if t.starts is None and t.event.writes], 0)
        may_be_read = _any_between(flow, [t for t in new if t.starts is None and t.event.reads], 1)
        is_unwritten = self._keep(flow, is_unwritten, ~may_be_written, UNKNOWN_ADDRESS)
        is_unread = self._keep(flow, is_unread, ~may_be_read, UNKNOWN_ADDRESS)
        is_unread = self._needed(flow, is_unread) if is_unread.any() else is_unread
        is_stored = flow.writes.is_certain[flow.source]
        is_unread = self._keep(flow, is_unread, is_stored & reads.is_certain, UNKNOWN_BRANCH)
        is_unwritten = self._keep(flow, is_unwritten & (flow.is_read_later | is_unread), is_stored, UNKNOWN_BRANCH)
        is_stale = self._keep(flow, is_unread, flow.has_substitute() | is_unwritten, UNEXPLAINED)
        is_stale &= flow.has_substitute()
        for rows in _groups(reads.touch, is_stale):
            self.faults.append(self._fault(LOAD_FORWARDED, flow, rows[0]))
        for rows in _groups(flow.writes.touch[flow.source], is_unwritten):
            tried = rows[:: max(len(rows) // _MAX_READERS_TRIED, 1)]
            if (row := next((r for r in tried if self._misses_value(flow, r, int(seen[r]))), None)) is not None:
                self.faults.append(self._fault(STORE_DROPPED, flow, row))

    def _keep(self, flow: ReadsFrom, suspects: Flags, is_shown: Flags, reason: str) -> Flags:
        doubtful = np.unique(flow.reads.touch[suspects & ~is_shown]).tolist()
        self._leave_open([flow.reads.touches[index] for index in doubtful], reason)
        return suspects & is_shown

    def _needed(self, flow: ReadsFrom, is_unread: Flags) -> Flags:
        """Those of the missing reads whose thread uses the value. Reading part of a scalar counts as reading it."""
        reads = flow.reads
        suspects = {reads.at(rows[0]): reads.touch == reads.touch[rows[0]] for rows in _groups(reads.touch, is_unread)}
        hidden = {touch.event.instruction for touch in suspects}
        run = replay(self.before, self.launch, self.scenario, hidden, self.phases - 1, self.is_thorough)
        # Hiding a load can change which blocks run and so the clock, but not the phase or the addresses.
        by_place = defaultdict(list)
        for touch in suspects:
            by_place[touch.event.instruction, touch.key, touch.phase].append(touch)
        is_needed = np.zeros_like(is_unread)
        for loaded, threads in needed_loads(run, self._unread):
            for touch in by_place.get((loaded.instruction, loaded.key, run.machine.phase_at(loaded.time)), ()):
                rows = np.flatnonzero(suspects[touch])
                within = reads.offset[rows] - loaded.starts[reads.thread[rows]]
                rows = rows[(within > -flow.unit) & (within < loaded.size)]
                users = from_bitset(threads, touch.block).copy()
                users[reads.thread[rows[flow.is_read_later[rows]]]] = False
                is_needed[rows] |= users[reads.thread[rows]]
        if run.cut:
            self._keep(flow, is_unread, is_needed, run.cut)
        return is_unread & is_needed

    def _misses_value(self, flow: ReadsFrom, row: int, seen: int) -> bool:
        """Whether the missing store matters. A compiler may do it sooner, or drop one that changes nothing."""
        due = _content(self.first, flow.writes, int(flow.source[row]), flow.unit)
        if seen < 0:
            return due is not None
        phase = int(flow.later_writes.phase[seen])
        found = _content(self.second, flow.later_writes, seen, flow.unit)
        if isinstance(due, bytes) and isinstance(found, bytes):
            return due != found
        earlier = flow.write_in(row, phase)
        if earlier is not None and due == _content(self.first, flow.writes, earlier, flow.unit):
            return False
        if earlier is None or flow.writes.phase[earlier] != phase:
            self._leave_open([flow.reads.at(row)], MOVED_WRITE)
            return False
        return True

    def _fault(self, rule: str, flow: ReadsFrom, row: int) -> Fault:
        reads, writes, source = flow.reads, flow.writes, int(flow.source[row])
        threads = int(reads.thread[row]), int(writes.thread[source])
        substitute = flow.substitute(row) if rule == LOAD_FORWARDED else None
        return Fault(rule, reads.at(row), writes.at(source), *threads, int(reads.offset[row]), substitute)

    def _drop_consequences(self, is_aligned: bool) -> None:
        """After a wrong value has steered a branch or an address, the builds differ for that reason alone."""
        steered = [fault.read.phase for fault in self.faults if fault.read.key in self._steering]
        limit = min(steered, default=self.phases if is_aligned else -1)
        self.faults = [fault for fault in self.faults if fault.read.phase <= limit]
        if self.faults and self._divides_by_zero():
            self.faults, self.compared = [], set()

    def _divides_by_zero(self) -> bool:
        """A build may do anything on inputs for which the program is undefined."""
        last = max(fault.read.event.index for fault in self.faults)
        return any(isinstance(event, Divide) and event.divisor() == 0 for event in self.first.events[:last])


def _content(run: Replay, writes: Cells, row: int, unit: int) -> object:
    """What a write puts in its cell: bytes if they are known, None for what it held at launch, else some token."""
    memory, touch = run.machine.simulated, writes.at(row)
    thread, offset = int(writes.thread[row]), int(writes.offset[row])
    assert touch.starts is not None
    within = offset - int(touch.starts[thread])
    data, is_known = memory.stored(touch)
    if is_known[within : within + unit].all():
        return data[thread, within : within + unit].tobytes()
    pieces = memory.pieces(touch.event)
    value = next((settle(each, 1 << thread) for start, size, each in pieces if start <= within < start + size), None)
    loaded = memory.unknown_loads.get(value) if isinstance(value, Term) else None
    if loaded and loaded.key == touch.key and 0 <= offset - loaded.starts[thread] < loaded.size:
        # The cell's own value is written back; what counts is the store before.
        rows = np.flatnonzero((writes.cell == writes.cell[row]) & (writes.time < loaded.time))
        return _content(run, writes, int(rows[writes.time[rows].argmax()]), unit) if len(rows) else None
    return (touch if value is None else value), thread


def _holds_one_constant(touches: Sequence[Touch]) -> bool:
    """LLVM rightly replaces the loads of a variable that is only ever given one constant."""
    stores = {touch.event.instruction for touch in touches if touch.event.writes}
    values = [store.operands[0] if store.opcode == "store" else None for store in stores]
    constants = {(v.kind, v.number, v.text) if isinstance(v, Constant) else None for v in values}
    return len(constants) == 1 and None not in constants


def _any_between(flow: ReadsFrom, touches: Sequence[Touch], shift: int) -> Flags:
    """For each read, whether a touch lies in the phases from its write up to its own, both moved on by `shift`."""
    phases = np.sort(np.array([touch.phase for touch in touches], np.int64))
    found: Flags = phases.searchsorted(flow.reads.phase + shift) > phases.searchsorted(flow.version + shift)
    return found


def _groups(labels: Integers, chosen: Flags) -> Iterator[list[int]]:
    rows = np.flatnonzero(chosen)
    for label in np.unique(labels[rows]):
        yield rows[labels[rows] == label].tolist()
