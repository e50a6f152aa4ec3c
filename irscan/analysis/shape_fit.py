"""How well a block shape fits a kernel's use of LDS."""

from dataclasses import dataclass

from irscan.analysis.memory.footprint import Footprint, Footprints, stored_values
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.sync.phases import Phases
from irscan.execution.events import Access, Exit, MemoryObject
from irscan.execution.walk import Trace
from irscan.ir.model import Instruction
from irscan.symbolic.arithmetic import lowest, ones, to_bitset
from irscan.symbolic.nodes import is_concrete


@dataclass(frozen=True)
class Fit:
    is_refused: bool = False
    """An assertion or an assumption about the block's size fails."""
    overrun: int = 0
    """The bytes that threads touch outside their arrays."""
    misplaced: int = 0
    """Those, and the bytes that are read unwritten or that one store fills twice."""
    unused: int = 0
    """The bytes of the arrays that no thread writes."""
    first_astray: int = 0
    """The lowest thread that leaves an array, if one does."""
    fills_array: bool = False
    """Some store by all threads gives each bytes of its own, and leaves none of its array over."""

    @property
    def is_sound(self) -> bool:
        return not self.is_refused and not self.misplaced


def is_refused(trace: Trace) -> bool:
    guards = trace.terms.guards
    return guards.false in guards.preconditions or not any(isinstance(event, Exit) for event in trace.events)


class _Measure:
    def __init__(self, trace: Trace, footprints: Footprints, phases: Phases) -> None:
        self.trace = trace
        self.footprints = footprints
        self.phases = phases
        self.written: dict[MemoryObject, int] = {}
        self.gaps: dict[MemoryObject, int] = {}
        self.overruns: dict[Instruction, int] = {}
        self.clashes: dict[Instruction, int] = {}
        self.astray = 0
        self.fills_array = False
        self.first_stores: dict[tuple[Instruction, int], Access] = {}

    def visit(self, access: Access) -> None:
        event, array = access.event, access.object
        written = self.written.setdefault(array, 0)
        if not is_concrete(access.offset):
            self.written[array] = -1 if event.writes else written
            return
        footprint = self.footprints(access)
        if footprint.low < 0 or footprint.high > (array.size or footprint.high):
            footprint = self.within_array(access, footprint)
        if event.kind == "read" and footprint.byte_set > 0:
            self.gaps[array] = self.gaps.get(array, 0) | footprint.byte_set & ~written
        elif event.kind == "write" and event.instruction not in self.clashes:
            self.store(access, footprint)
        if event.writes:
            self.written[array] = written | footprint.byte_set

    def within_array(self, access: Access, footprint: Footprint) -> Footprint:
        """Counts the threads that leave the array, and returns the footprint of the others."""
        starts, size, instruction = footprint.starts, footprint.size, access.event.instruction
        outside = to_bitset((starts < 0) | (starts + size > (access.object.size or footprint.high))) & footprint.threads
        if self.trace.terms.guards.treats_alike(access.guard):
            self.overruns[instruction] = max(self.overruns.get(instruction, 0), outside.bit_count() * size)
            self.astray |= outside
        elif self.trace.launch.shape[1] > 1 and footprint.low >= 0:
            # The test is mostly for the edge of the image, which leaves the tile too small for inner blocks.
            self.clashes[instruction] = outside.bit_count() * size
        return Footprint(starts, size, footprint.threads & ~outside, {})

    def store(self, access: Access, footprint: Footprint) -> None:
        event, launch = access.event, self.trace.launch
        first = self.first_stores.setdefault((event.instruction, self.phases.phase_of(event)), access)
        if first.object is not access.object:
            return
        earlier = self.footprints(first)
        pair = next(earlier.meetings(footprint, Relation.OTHER_THREAD, 1), None)
        if pair is None:
            is_whole = footprint.byte_set.bit_count() == access.object.size == launch.threads * footprint.size
            self.fills_array |= is_whole
        elif earlier.low != footprint.low:
            # The step of a loop is smaller than the block.
            self.clashes[event.instruction] = max((earlier.byte_set & footprint.byte_set).bit_count(), 1)
        elif self.trace.terms.guards.treats_alike(access.guard) or launch.shape[1] > 1:
            values = stored_values(event, launch.threads)
            if not values or values[pair[0]] != values[pair[1]]:
                stored = footprint.threads.bit_count() * footprint.size
                self.clashes[event.instruction] = max(stored - footprint.byte_set.bit_count(), 1)


def measure_fit(trace: Trace, footprints: Footprints, phases: Phases) -> Fit:
    if is_refused(trace):
        return Fit(is_refused=True)
    measure = _Measure(trace, footprints, phases)
    for access in trace.lds_accesses():
        measure.visit(access)
    overrun = sum(measure.overruns.values())
    misplaced = overrun + sum(measure.clashes.values()) + sum(each.bit_count() for each in measure.gaps.values())
    unused = sum((ones(array.size or 0) & ~written).bit_count() for array, written in measure.written.items())
    first_astray = lowest(measure.astray) if measure.astray else 0
    return Fit(False, overrun, misplaced, unused, first_astray, measure.fills_array)
