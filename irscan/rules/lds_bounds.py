from collections.abc import Iterator

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import DATA_ADDRESS, RUN_TIME_ADDRESS
from irscan.analysis.memory.usage import Usage
from irscan.core.findings import Finding, Undecided
from irscan.execution.events import Access, MemoryObject
from irscan.execution.objects import is_dynamic
from irscan.ir.model import Instruction
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import (
    array_name,
    byte_range,
    finding,
    given,
    on_data,
    reached,
    subject,
    undecided,
    verb,
    witness_inputs,
)
from irscan.symbolic.arithmetic import to_bitset
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import DATA, VARYING, Guard
from irscan.symbolic.ranges import sum_range

ID = "lds-bounds"
_ENLARGE = "enlarge the array, or guard the access so that these threads skip it"
_ASK_FOR_MORE = "launch with more dynamic LDS, which is counted in bytes, or guard the access"
_TRAITS = Traits(refutes_shape=True)
_EXPLANATION = """
    A thread touches bytes outside its LDS array, or the kernel's arrays together exceed the target's LDS. The hardware
    raises no fault: the access lands in a neighbouring array, or reads as zero.

    ```cpp
    __shared__ float leader[256 / 64];              // sized for 64-lane waves
    leader[threadIdx.x / warpSize] = value;         // a target with 32-lane waves needs eight entries
    ```

    Dynamic LDS has the size that the launch gives it; without one, negative offsets and the capacity are checked.
    An index that a run-time count limits, as in `if (t < n) tile[t]`, is counted as undecided.
"""


@rule(ID, "error", "An access outside its LDS array, or more LDS than the target has.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    yield from _check_capacity(facts)
    verdicts: dict[Instruction, Finding | Undecided] = {}
    for access in facts.lds_accesses:
        instruction, known = access.event.instruction, verdicts.get(access.event.instruction)
        if known is None or (isinstance(known, Undecided) and facts.footprints(access).is_known):
            verdicts.update((instruction, verdict) for verdict in _judge(facts, access))
    yield from verdicts.values()


def _check_capacity(facts: KernelFacts) -> Iterator[Finding | Undecided]:
    target, dynamic = facts.target, facts.launch.lds_bytes or 0
    if not target.lds_capacity or not target.static_lds_capacity:
        if facts.lds_accesses:
            reason = f"the LDS capacity of {target.name} is not known; a `target` pattern can give it"
            yield Undecided(ID, reason, location=facts.places.definition)
        return
    capacity = target.lds_capacity
    if facts.lds_bytes > target.static_lds_capacity:
        capacity, dynamic = target.static_lds_capacity, 0
    if (needed := facts.lds_bytes + dynamic) <= capacity:
        return
    sizes = [f"{array.name} {array.size:,}" for array in facts.lds_arrays if not is_dynamic(array)]
    if dynamic:
        sizes.append(f"dynamic LDS {dynamic:,}")
    # Hosts compare a large size with what the device has, and launch another kernel if it is too much.
    is_tested = dynamic > 0 and not any(
        each.is_certain for each in facts.declared.launches if each.lds_bytes.value == dynamic
    )
    yield finding(
        ID,
        "error",
        facts.places.definition,
        f"the kernel needs {needed:,} bytes of LDS, and {facts.target.name} has {capacity:,} ({', '.join(sizes)})",
        subject="capacity",
        remedy="use smaller tiles, or let stages that do not overlap share one array",
        assumptions=["this launch happens on this target"] if is_tested else [],
    )


def _judge(facts: KernelFacts, access: Access) -> Iterator[Finding | Undecided]:
    footprint, event, guards, array = facts.footprints(access), access.event, facts.guards, access.object
    size = facts.target.lds_capacity if array.size is None else array.size
    low, high = sum_range(footprint.factors)
    if size is None or (footprint.low + low >= 0 and footprint.high + high <= size):
        return
    if footprint.factors:
        if array.size is not None:
            yield undecided(facts, ID, DATA_ADDRESS if footprint.flags & DATA else RUN_TIME_ADDRESS, event.instruction)
        return
    outside = to_bitset((footprint.starts < 0) | (footprint.starts + access.size > size)) & access.guard.may
    using = -1 if event.writes else facts.get(Usage).threads_using(event)
    if not outside & using and facts.kernel.definition.is_optimized:
        return
    guard = guards.both(access.guard, guards.of_threads(outside & using or outside))
    if not guard.must and _is_limited_by_count(guard):
        yield undecided(facts, ID, "a run-time count limits the index", event.instruction)
    elif not guard.must and array.size == 0:
        yield undecided(facts, ID, "the arguments decide whether dynamic LDS is used", event.instruction)
    elif isinstance(found := reached(facts, ID, guard, event), tuple):
        thread, witness = found
        assumptions = [on_data(witness)]
        if not outside & using:
            assumptions.append("the value, which is not used, matters")
        if _depends_on_inputs(facts, access, outside):
            assumptions.append(f"the kernel can run with {witness.describe()}")
        start = int(footprint.starts[thread])
        yield finding(
            ID,
            "error",
            facts.places.of_access(event.instruction),
            f"{facts.launch.thread_name(thread)} {verb(event)} {byte_range(start, start + access.size)} of "
            f"{array.name}, {_extent(array, size)}{given(witness)}",
            subject=subject(access),
            remedy=_ASK_FOR_MORE if is_dynamic(array) and start >= 0 else _ENLARGE,
            assumptions=assumptions,
            details={
                "array": array_name(access),
                "bytes": [start, start + access.size - 1],
                "threads": [thread],
                "inputs": witness_inputs(witness),
            },
        )
    elif found:
        yield found


def _extent(array: MemoryObject, size: int) -> str:
    if array.size is None:
        return f"which can have at most {size:,} bytes"
    return f"to which the launch gives {size:,} bytes" if is_dynamic(array) else f"which has {size:,} bytes"


def _is_limited_by_count(guard: Guard) -> bool:
    """A test of the thread id against a count is a precondition; one that has the block index in it is a tail check."""
    varying = [test for test in tests_in(guard) if test.flags & VARYING]
    return any(test.flags & DATA or not any(x.is_block_index for x in inputs_of(test)) for test in varying)


def _depends_on_inputs(facts: KernelFacts, access: Access, outside: int) -> bool:
    """Whether some inputs run the instruction within bounds only: in earlier iterations, or for other threads."""
    guards = facts.guards
    astray = guards.someone(guards.both(access.guard, guards.of_threads(outside)))
    return bool(guards.without(guards.someone(facts.first_guard(access.event)), astray).may)
