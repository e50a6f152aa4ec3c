from collections.abc import Iterator

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import DATA_ADDRESS, RUN_TIME_ADDRESS
from irscan.analysis.memory.usage import Usage
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import Access
from irscan.execution.launch import UNKNOWN_SHAPE
from irscan.ir.model import Instruction
from irscan.rules.base import Verdicts, rule
from irscan.rules.describe import byte_range, finding, given, on_data, reached, subject, undecided, verb
from irscan.symbolic.arithmetic import to_bitset
from irscan.symbolic.model import BLOCK_INDEX, inputs_of
from irscan.symbolic.nodes import DATA, VARYING, Guard
from irscan.symbolic.ranges import sum_range

ID = "lds-bounds"
_EXPLANATION = """
    A thread touches bytes outside its LDS array, or the kernel's arrays together exceed the target's LDS. The hardware
    raises no fault: the access lands in a neighbouring array, or reads as zero.

    ```cpp
    __shared__ float leader[256 / 64];              // sized for 64-lane waves
    leader[threadIdx.x / warpSize] = value;         // a target with 32-lane waves needs eight entries
    ```

    The size of dynamic LDS is not in the IR, so there only negative offsets and the target's capacity are checked.
    An index that a run-time count limits, as in `if (t < n) tile[t]`, is counted as undecided.
"""


@rule(ID, "error", "An access outside its LDS array, or a kernel over the target's LDS capacity.", _EXPLANATION)
def check(facts: KernelFacts) -> Verdicts:
    capacity = facts.target.lds_capacity
    if capacity and facts.lds_bytes > capacity:
        sizes = ", ".join(f"{array.name} {array.size:,}" for array in facts.lds_arrays if array.size)
        message = (
            f"the kernel needs {facts.lds_bytes:,} bytes of LDS, and {facts.target.name} has {capacity:,} ({sizes})"
        )
        remedy = "use smaller tiles, or let stages that do not overlap share one array"
        yield finding(ID, "error", facts.places.definition, message, subject="capacity", remedy=remedy)
    verdicts: dict[Instruction, Finding | Undecided] = {}
    for access in facts.lds_accesses:
        instruction, known = access.event.instruction, verdicts.get(access.event.instruction)
        if known is None or (isinstance(known, Undecided) and facts.footprints(access).is_known):
            verdicts.update((instruction, verdict) for verdict in _judge(facts, access, access.object.size or capacity))
    yield from verdicts.values()


def _judge(facts: KernelFacts, access: Access, size: int | None) -> Iterator[Finding | Undecided]:
    footprint, event, guards = facts.footprints(access), access.event, facts.guards
    low, high = sum_range(footprint.factors)
    if size is None or (footprint.low + low >= 0 and footprint.high + high <= size):
        return
    if footprint.factors:
        if access.object.size:
            yield undecided(facts, ID, DATA_ADDRESS if footprint.flags & DATA else RUN_TIME_ADDRESS, event.instruction)
        return
    outside = to_bitset((footprint.starts < 0) | (footprint.starts + access.size > size)) & access.guard.may
    using = -1 if event.writes else facts.get(Usage).threads_using(event)
    if not outside & using and facts.kernel.definition.is_optimized:
        return
    guard = guards.both(access.guard, guards.of_threads(outside & using or outside))
    if facts.launch.basis == "guessed":
        yield undecided(facts, ID, UNKNOWN_SHAPE, event.instruction)
    elif not guard.must and _is_limited_by_count(guard):
        yield undecided(facts, ID, "a run-time count limits the index", event.instruction)
    elif isinstance(found := reached(facts, ID, guard, event), tuple):
        thread, witness = found
        start, limit = int(footprint.starts[thread]), "has" if access.object.size else "can have at most"
        yield finding(
            ID,
            "error",
            facts.places.of(event.instruction),
            f"{facts.launch.thread_name(thread)} {verb(event)} {byte_range(start, start + access.size)} of "
            f"{access.object.name}, which {limit} {size:,} bytes{given(witness)}",
            subject=subject(access),
            remedy="enlarge the array, or guard the access so that these threads skip it",
            assumptions=[
                facts.launch.assumption,
                on_data(witness),
                "the value, which is not used, matters" * (not outside & using),
                f"the kernel can run with {witness.describe()}" * _depends_on_inputs(facts, access, outside),
            ],
            details={"array": subject(access), "bytes": [start, start + access.size - 1], "threads": [thread]},
        )
    elif found:
        yield found


def _is_limited_by_count(guard: Guard) -> bool:
    """A test of the thread id against a count is a precondition; one that has the block index in it is a tail check."""
    varying = [test for test in tests_in(guard) if test.flags & VARYING]
    return any(
        test.flags & DATA or not any(x.label.startswith(BLOCK_INDEX) for x in inputs_of(test)) for test in varying
    )


def _depends_on_inputs(facts: KernelFacts, access: Access, outside: int) -> bool:
    """Whether some inputs run the instruction within bounds only: in earlier iterations, or for other threads."""
    guards = facts.guards
    astray = guards.someone(guards.both(access.guard, guards.of_threads(outside)))
    return bool(guards.without(guards.someone(facts.first_guard(access.event)), astray).may)
