from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.taint import Fate
from irscan.analysis.memory.unwritten import Cause, UnwrittenRead, unwritten_reads
from irscan.core.findings import SEVERITIES, Finding, Related
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import (
    ON_DATA,
    array_name,
    at,
    byte_range,
    finding,
    given,
    subject,
    undecided,
    verb,
    witness_inputs,
)

ID = "lds-uninit"
_EXPLANATION = """
    A thread reads LDS bytes that no thread has written. LDS is not cleared between workgroups, so it gets whatever an
    earlier one left there. The usual causes are a count of passes or a vector width that was rounded down, a sum that
    was never cleared, and a last block in which the threads past the end of the data store nothing.

    ```cpp
    __shared__ float tile[640];
    for (int pass = 0; pass < 640 / 256; ++pass)    // two passes fill 512 elements; round up and guard the tail
        tile[pass * 256 + t] = in[pass * 256 + t];
    ```

    The value is followed through arithmetic, shuffles, local arrays and LDS. It is reported only if it reaches global
    memory, an address, or a branch that decides a store; spare lanes and a rim that is thrown away are fine. So is
    padding that is copied along with a struct. A store that only some arguments skip is a warning.
"""
_REMEDIES = {
    Cause.NO_STORE: "fill these bytes first; a count of passes or a vector width may have been rounded down",
    Cause.RAGGED_BLOCK: "let the threads past the end of the data store a neutral value, or guard the read as well",
    Cause.SKIPPED_STORE: "fill these bytes on every path, or read them only where they were stored",
}


@rule(ID, "error", "LDS bytes that are read and that no thread wrote.", _EXPLANATION, Traits(refutes_shape=True))
def check(facts: KernelFacts) -> Verdicts:
    result = unwritten_reads(facts)
    # The reads that miss one store, and those of one statement, go wrong for one reason.
    by_cause: dict[object, Finding] = {}
    findings = [(each, _finding(facts, each)) for each in result.found.values()]
    for unwritten, found in sorted(findings, key=lambda each: SEVERITIES.index(each[1].severity)):
        where = facts.places.of(unwritten.store.event.instruction) if unwritten.store else found.location
        by_cause.setdefault((where.file, where.line or where.ir, where.function, found.subject), found)
    yield from by_cause.values()
    yield from (undecided(facts, ID, reason, instruction) for instruction, reason in result.open.items())


def _finding(facts: KernelFacts, unwritten: UnwrittenRead) -> Finding:
    read, thread, witness = unwritten.read, unwritten.thread, unwritten.witness
    footprint = facts.footprints(read)
    start, end = (int(footprint.starts[thread]) + distance for distance in (unwritten.offset, read.size))
    what = f"{byte_range(start, end)} of {read.object.name}" if footprint.is_known else read.object.name
    related = []
    if unwritten.store:
        related.append(at(facts, unwritten.store.event, "this store is skipped"))
    if unwritten.outcome.use:
        related.append(Related("the value has an effect here", facts.places.of(unwritten.outcome.use)))
    return finding(
        ID,
        "error",
        facts.places.of_access(read.event.instruction),
        f"{facts.launch.thread_name(thread)} {verb(read.event)} {what}, which no thread has written{given(witness)}",
        subject=subject(read),
        related=related,
        remedy=_REMEDIES[unwritten.cause],
        assumptions=_assumptions(unwritten),
        details={
            "array": array_name(read),
            "bytes": [start, end - 1],
            "threads": [thread],
            "inputs": witness_inputs(witness),
        },
    )


def _assumptions(unwritten: UnwrittenRead) -> list[str]:
    assumptions = []
    if unwritten.is_on_data:
        assumptions.append(ON_DATA)
    if unwritten.cause is Cause.SKIPPED_STORE and (inputs := unwritten.witness.describe()):
        assumptions.append(f"the kernel can run with {inputs}")
    elif unwritten.cause is Cause.SKIPPED_STORE and not unwritten.is_on_data:
        assumptions.append("the kernel can run with inputs that skip the store")
    if unwritten.is_partial:
        assumptions.append("these elements of the vector are used")
    if unwritten.outcome.fate is Fate.PERHAPS_USED:
        assumptions.append("neither the data nor an exchange between lanes keeps the value from its use")
    return assumptions
