from collections.abc import Iterator

from irscan.analysis.execution.events import Access, Call, MemoryObject
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import DATA_ADDRESS
from irscan.analysis.memory.usage import Usage
from irscan.analysis.symbolic.arithmetic import lowest, ones
from irscan.analysis.symbolic.nodes import Guard
from irscan.findings import Finding, Undecided
from irscan.ir.model import Instruction
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import byte_range, finding, given, on_data, reached, subject, undecided, verb

ID = "lds-uninit"
_RAGGED = "run-time values decide which threads fill these bytes"
_EXPLANATION = """
    A thread reads LDS bytes that no thread has written. LDS is not cleared between workgroups, so it gets whatever an
    earlier one left there. The usual cause is a count of passes, or a vector width, that was rounded down.

    ```cpp
    __shared__ float tile[640];
    for (int pass = 0; pass < 640 / 256; ++pass)    // two passes fill 512 elements; round up and guard the tail
        tile[pass * 256 + t] = in[pass * 256 + t];
    ```

    A write on any path counts, so bytes that only some inputs fill are at most counted as undecided. A value that is
    read and then discarded is not reported, nor is padding that is copied along with a struct.
"""


@rule(ID, "error", "LDS bytes that are read and that no thread wrote.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    if not facts.lds_accesses:
        return
    nowhere = facts.trace.values.algebra.some_lds
    is_hidden = any(each.event.writes for each in facts.lds_arrays.get(nowhere, ()))
    is_hidden |= any(isinstance(event, Call) and event.is_unknown for event in facts.trace.events)
    for array, accesses in facts.lds_arrays.items():
        if array is not nowhere:
            yield from _check_array(facts, array, accesses, is_hidden)


def _check_array(facts: KernelFacts, array: MemoryObject, accesses: list[Access], is_hidden: bool) -> Verdicts:
    phases, guards, always = facts.phases, facts.guards, 0
    writers: dict[object, Guard] = {}
    # Where waves have different roles, the trace's order is not that of time.
    is_ordered = not phases.partial and not phases.has_divergent_barrier
    writes = [each for each in accesses[::-1] if each.event.kind == "write" or each.event.size is None]
    written, verdicts = 0, dict[Instruction, Finding | Undecided]()
    for read in accesses:
        if not read.event.reads or read.event.size is None or isinstance(verdicts.get(read.event.instruction), Finding):
            continue
        # A write later in the same phase is a race, and reported as one.
        while writes and (not is_ordered or phases.phase_of(writes[-1].event) <= phases.phase_of(read.event)):
            write = writes.pop()
            filled = facts.footprints(write).byte_set
            # The two sides of `if (i < n) a[t] = x; else a[t] = 0;` make one write by every thread.
            place = write.offset, write.size
            writers[place] = guards.either(writers.get(place, guards.false), write.guard)
            always |= max(filled, 0) if guards.treats_alike(writers[place]) else 0
            written, is_hidden = written | max(filled, 0), is_hidden or filled < 0
        footprint = facts.footprints(read)
        wanted = ones(array.size) & footprint.byte_set if array.size else footprint.byte_set
        if not wanted & ~written:
            if wanted & ~always and guards.without(read.guard, writers.get((read.offset, read.size), guards.false)).may:
                verdicts[read.event.instruction] = undecided(facts, ID, _RAGGED, read.event.instruction)
            continue
        if is_hidden or (not footprint.is_known and written) or (facts.launch.basis == "guessed" and written):
            reason = "the block size is not known" if footprint.is_known and not is_hidden else DATA_ADDRESS
            verdicts[read.event.instruction] = undecided(facts, ID, reason, read.event.instruction)
        else:
            verdicts.update((read.event.instruction, verdict) for verdict in _judge(facts, read, written))
    return verdicts.values()


def _judge(facts: KernelFacts, read: Access, written: int) -> Iterator[Finding | Undecided]:
    event, footprint, guards = read.event, facts.footprints(read), facts.guards
    users, whole, partly = facts.get(Usage).threads_using(event) & read.guard.may, 0, 0
    for thread, start in enumerate(footprint.starts.tolist()):
        if users >> thread & 1 and (
            footprint.factors or 0 <= start <= (read.object.size or start + read.size) - read.size
        ):
            present = written >> max(start, 0) & ones(read.size)
            whole |= (present == 0) << thread
            partly |= (present != ones(read.size)) << thread
    is_vector = event.instruction.type.kind == "vector" and not facts.kernel.definition.is_optimized
    if (not whole and (not partly or not is_vector)) or (
        event.instruction.opcode == "call" and written and not event.counter
    ):
        return
    guard = guards.both(read.guard, guards.of_threads(whole or partly))
    if (
        written
        and not guard.must
        and guard is not guards.both(guards.someone(_first_guard(facts, read)), guards.of_threads(guard.may))
    ):
        yield undecided(facts, ID, "run-time values decide which bytes are read", event.instruction)
    elif isinstance(found := reached(facts, ID, guard, event), tuple):
        thread, witness = found
        start = int(footprint.starts[thread])
        start, end = start + lowest(~(written >> max(start, 0))), start + read.size
        what = f"{byte_range(start, end)} of {read.object.name}" if footprint.is_known else read.object.name
        yield finding(
            ID,
            "error",
            facts.places.of(event.instruction),
            f"{facts.launch.thread_name(thread)} {verb(event)} {what}, which no thread has written{given(witness)}",
            subject=subject(read),
            remedy="fill these bytes first; a count of passes or a vector width may have been rounded down",
            assumptions=[
                facts.launch.assumption if written else "",
                on_data(witness) if written else "",
                "these elements of the vector are used" * (not whole),
            ],
            details={"array": subject(read), "bytes": [start, end - 1], "threads": [thread]},
        )
    elif found:
        yield found


def _first_guard(facts: KernelFacts, read: Access) -> Guard:
    """When the instruction runs at all, as opposed to in this iteration."""
    return next(each for each in facts.lds_accesses if each.event.instruction is read.event.instruction).event.guard
