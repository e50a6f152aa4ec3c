import math
from collections.abc import Iterator

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.filling import is_ever_filled, reads_with_filling
from irscan.analysis.memory.usage import Usage
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import Access
from irscan.execution.launch import UNKNOWN_SHAPE
from irscan.ir.model import Instruction
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import byte_range, finding, given, on_data, reached, subject, undecided, verb
from irscan.symbolic.arithmetic import lowest, ones

ID = "lds-uninit"
_UNKNOWN_ADDRESS = "the array is read or filled at addresses that are not known"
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
    verdicts: dict[Instruction, Finding | Undecided] = {}
    for read, filling in reads_with_filling(facts) if facts.lds_accesses else ():
        instruction = read.event.instruction
        if isinstance(verdicts.get(instruction), Finding):
            continue
        wanted = facts.footprints(read).byte_set & (ones(read.object.size) if read.object.size else -1)
        if not wanted & ~filling.somehow:
            if wanted & ~filling.always and not filling.is_own(facts, read):
                verdicts[instruction] = undecided(facts, ID, _RAGGED, instruction)
        elif filling.is_hidden or (filling.somehow and not facts.footprints(read).is_known):
            verdicts[instruction] = undecided(facts, ID, _UNKNOWN_ADDRESS, instruction)
        elif filling.somehow and facts.launch.basis == "guessed":
            verdicts[instruction] = undecided(facts, ID, UNKNOWN_SHAPE, instruction)
        else:
            verdicts.update((instruction, verdict) for verdict in _judge(facts, read, filling.somehow))
    return verdicts.values()


def _readers_of_garbage(facts: KernelFacts, read: Access, written: int) -> tuple[int, int]:
    """The threads that use the value and get nothing but unwritten bytes, and those that get some."""
    footprint, users = facts.footprints(read), facts.get(Usage).threads_using(read.event) & read.guard.may
    whole = partly = 0
    for thread, start in enumerate(footprint.starts.tolist()):
        is_outside = footprint.is_known and not 0 <= start <= (read.object.size or math.inf) - read.size
        if users >> thread & 1 and not is_outside:
            present = written >> max(start, 0) & ones(read.size)
            whole |= (present == 0) << thread
            partly |= (present != ones(read.size)) << thread
    # A copy takes padding along, and the optimizer widens loads past the elements that it needs.
    instruction = read.event.instruction
    is_vector = instruction.type.kind == "vector" and not facts.kernel.definition.is_optimized
    is_copy = instruction.opcode == "call" and not read.event.counter
    return (0, 0) if is_copy and written else (whole, partly if is_vector else 0)


def _judge(facts: KernelFacts, read: Access, written: int) -> Iterator[Finding | Undecided]:
    event, footprint, guards = read.event, facts.footprints(read), facts.guards
    whole, partly = _readers_of_garbage(facts, read, written)
    if not whole and not partly:
        return
    guard = guards.both(read.guard, guards.of_threads(whole or partly))
    whenever_it_runs = guards.both(guards.someone(facts.first_guard(event)), guards.of_threads(guard.may))
    if written and not guard.must and guard is not whenever_it_runs:
        yield undecided(facts, ID, "run-time values decide which bytes are read", event.instruction)
    elif isinstance(found := reached(facts, ID, guard, event), tuple):
        thread, witness = found
        needs_data = bool(witness.assumed) and is_ever_filled(facts, read.object)
        if needs_data and len(event.accesses) > 1:
            yield undecided(facts, ID, "data decides which array is read", event.instruction)
            return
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
                on_data(witness) if needs_data else "",
                "these elements of the vector are used" * (not whole),
            ],
            details={"array": subject(read), "bytes": [start, end - 1], "threads": [thread]},
        )
    elif found:
        yield found
