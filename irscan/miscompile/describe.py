"""Puts a lost hand-over into words, with the source lines of both ends and of the barrier between them."""

from collections.abc import Iterator
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.analysis.noalias.runs import Run
from irscan.core.findings import Finding, Location, Related
from irscan.core.wording import count
from irscan.execution.events import MemoryEvent
from irscan.miscompile.compare import LOAD_FORWARDED, Comparison, Fault
from irscan.miscompile.replay.machine import Replay
from irscan.miscompile.replay.touches import Touch
from irscan.rules.parameters import parameter_of


def describe(fault: Fault, comparison: Comparison, before: KernelFacts, after: KernelFacts) -> Finding:
    launch, target = comparison.launch, fault.read.access.object
    reader, writer = launch.thread_name(fault.reader), launch.thread_name(fault.writer)
    array = target.name if target.space == "lds" or target.name[0] == "`" else f"global memory ({target.name})"
    barrier = comparison.first.machine.barriers[fault.write.phase]
    related = [Related("this barrier should make the write visible", before.places.of(barrier.instruction))]
    if fault.rule == LOAD_FORWARDED:
        message = f"the compiler no longer loads {array} here, so {reader} misses the value that {writer} wrote"
        related.insert(0, Related(f"{writer} writes byte {fault.offset}", _place(before, fault.write)))
        if other := fault.substitute:
            related.append(_instead(fault, other, reader, before, after))
    else:
        message = f"the compiler no longer stores to {array} here, so {reader} misses the value that {writer} wrote"
        related.append(Related(f"{reader} reads byte {fault.offset}", _place(before, fault.read)))
    location = _place(before, fault.culprit)
    return Finding(
        fault.rule,
        "error",
        location.function,
        message,
        location,
        subject=target.space,
        related=tuple(related),
        remedy=_remedy(before, fault),
        kernels=(before.kernel.definition.symbol,),
        details={
            "array": target.name.strip("`"),
            "offset": fault.offset,
            "reader": {"thread": fault.reader, "phase": fault.read.phase},
            "writer": {"thread": fault.writer, "phase": fault.write.phase},
            "block": list(launch.shape),
            "inputs": comparison.scenario.describe(),
            "phases": list(_phase_counts(comparison, target.space)),
        },
    )


def _place(facts: KernelFacts, touch: Touch) -> Location:
    return facts.places.of(touch.event.instruction)


def _instead(fault: Fault, other: Touch, reader: str, before: KernelFacts, after: KernelFacts) -> Related:
    direction = "earlier" if other.phase < fault.read.phase else "later"
    distance = f"{count(abs(fault.read.phase - other.phase), 'barrier')} {direction}"
    if other.event.writes:
        return Related(f"{reader} has only what it stored here, {distance}", _place(before, other))
    place = _place(after, other)
    # A load that LLVM hoists out of a loop loses its source line.
    if _place(before, fault.read).file and (not place.file or place.line == after.places.definition.line):
        return Related(f"{reader} has only what it loaded {distance}", _place(before, fault.read))
    return Related(f"{reader} has only what it loaded here, {distance}", place)


def _remedy(facts: KernelFacts, fault: Fault) -> str:
    noalias_calls = [
        noalias_call
        for touch in (fault.culprit, fault.read, fault.write)
        for noalias_call in touch.access.noalias_calls
    ]
    first, last = fault.write.event.index, fault.read.event.index
    # A promise matters only while its function runs, so one that is open at both ends is the likeliest cause.
    noalias_calls.sort(
        key=lambda noalias_call: not (noalias_call.index < first and (noalias_call.end < 0 or noalias_call.end >= last))
    )
    if not noalias_calls or noalias_calls[0].function is None:
        return "remove `__restrict__` from the pointer through which the threads exchange this data"
    return parameter_of(facts, Run(noalias_calls[0])).remedy


def _phase_counts(comparison: Comparison, space: str) -> Iterator[dict[str, Any]]:
    """How many loads and stores of that kind of memory each build runs in each phase."""

    def counts(run: Replay) -> list[dict[str, int]]:
        table = [{"reads": 0, "writes": 0} for _ in range(comparison.phases)]
        for event in run.events:
            if isinstance(event, MemoryEvent) and event.space == space:
                phase = run.machine.phase_at(event.frame.time(event.instruction))
                if phase < len(table):
                    table[phase]["reads"] += event.reads
                    table[phase]["writes"] += event.writes
        return table

    for phase, (old, new) in enumerate(zip(counts(comparison.first), counts(comparison.second), strict=True)):
        yield {"phase": phase, "before": old, "after": new}
