"""How badly a guessed block shape fits a kernel's use of LDS."""

from irscan.analysis.memory.footprint import Footprints, Relation, stored_values
from irscan.analysis.sync.phases import Phases
from irscan.execution.events import Access, Exit, MemoryObject
from irscan.execution.walk import Trace
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import is_concrete


def is_refused(trace: Trace) -> bool:
    """Whether an assertion or an assumption about the block's size fails."""
    guards = trace.terms.guards
    return guards.false in guards.preconditions or not any(isinstance(event, Exit) for event in trace.events)


def shape_mismatches(trace: Trace) -> tuple[int, int]:
    """How many instructions overrun their array, and how many leave gaps or overlaps."""
    footprints, phases, overruns, mismatches = Footprints(trace.terms), Phases(trace), set(), set()
    guards = trace.terms.guards
    if is_refused(trace):
        return len(trace.events) + 1, 0
    written: dict[MemoryObject, int] = {}
    last_stores: dict[tuple[Instruction, int], Access] = {}
    for access in trace.lds_accesses():
        event, array = access.event, access.object
        if not is_concrete(access.offset):
            written[array] = -1 if event.writes else written.get(array, 0)
            continue
        footprint = footprints(access)
        if footprint.low < 0 or footprint.high > (array.size or footprint.high):
            if guards.treats_alike(access.guard):
                overruns.add(event.instruction)
            elif trace.launch.shape[1] > 1 and footprint.low >= 0:
                # The test is mostly for the edge of the image, which leaves the tile too small for inner blocks.
                mismatches.add(event.instruction)
        elif event.kind == "read" and footprint.byte_set & ~written.get(array, 0):
            mismatches.add(event.instruction)
        elif event.kind == "write" and event.instruction not in mismatches:
            earlier = last_stores.setdefault((event.instruction, phases.phase_of(event)), access)
            if _overwrites(footprints, earlier, access, trace.launch.threads):
                mismatches.add(event.instruction)
        if event.writes:
            written[array] = written.get(array, 0) | footprint.byte_set
    return len(overruns), len(mismatches)


def _overwrites(footprints: Footprints, earlier: Access, store: Access, threads: int) -> bool:
    """Whether threads store different values to one place, or a loop's step is smaller than the block."""
    a, b = footprints(earlier), footprints(store)
    pair = next(a.meetings(b, Relation.OTHER_THREAD, 1), None) if earlier.object is store.object else None
    if pair is None or a.low != b.low:
        return pair is not None
    values = stored_values(store.event, threads)
    return not values or values[pair[0]] != values[pair[1]]
