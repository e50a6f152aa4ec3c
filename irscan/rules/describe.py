"""The phrases and the building blocks that findings share."""

from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.core.findings import Finding, Location, Related, Severity, Undecided
from irscan.execution.events import Access, Barrier, Event, MemoryEvent
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import Guard
from irscan.symbolic.witness import NoWitness, Witness, find_thread

_VERBS = {"read": "reads", "write": "writes", "update": "updates"}
SAMPLED = "the run-time offsets that were tried can occur"
ON_DATA = "the data can send the threads this way"


def finding(rule: str, severity: Severity, location: Location, message: str, **rest: Any) -> Finding:
    """An error that rests on assumptions becomes a warning."""
    assumptions = tuple(dict.fromkeys(each for each in rest.pop("assumptions", ()) if each))
    severity = "warning" if assumptions and severity == "error" else severity
    return Finding(rule, severity, location.function, message, location, assumptions=assumptions, **rest)


def undecided(facts: KernelFacts, rule: str, reason: str, instruction: Instruction) -> Undecided:
    return Undecided(rule, reason, location=facts.places.of(instruction))


def at(facts: KernelFacts, event: Event, message: str) -> Related:
    return Related(message, facts.places.of(event.instruction))


def verb(event: MemoryEvent) -> str:
    return _VERBS[event.kind]


def byte_range(start: int, end: int) -> str:
    return f"byte {start}" if end == start + 1 else f"bytes {start}..{end - 1}"


def subject(access: Access) -> str:
    return access.object.name.strip("`")


def given(witness: Witness) -> str:
    """Such as " (with `n` = 3)"; empty when no input matters."""
    return f" (with {inputs})" if (inputs := witness.describe()) else ""


def on_data(witness: Witness) -> str:
    return ON_DATA if witness.assumed else ""


def barrier_name(barrier: Barrier) -> str:
    known: dict[object, str] = {-1: "the workgroup barrier", -3: "the cluster barrier"}
    return known.get(barrier.id, f"barrier {barrier.id}")


def deed(facts: KernelFacts, access: Access, thread: int, conflict: Conflict) -> str:
    """Such as "thread 3 writes bytes 12..15 of `tile`"."""
    where = f"{byte_range(conflict.start, conflict.end)} of {access.object.name}"
    return f"{facts.launch.thread_name(thread)} {verb(access.event)} {where}"


def both_sides(facts: KernelFacts, conflict: Conflict) -> tuple[Related, ...]:
    """Each access with its thread, and the call that leads there if they lie in different helpers."""
    related = []
    sides = (conflict.first, conflict.first_thread), (conflict.second, conflict.second_thread)
    calls = facts.places.parting(conflict.first.event.instruction, conflict.second.event.instruction)
    for (access, thread), call in zip(sides, calls, strict=True):
        related.append(at(facts, access.event, deed(facts, access, thread, conflict) + " here"))
        if call != related[-1].location:
            related.append(Related("called from here", call))
    return tuple(related)


def witness_details(facts: KernelFacts, conflict: Conflict) -> dict[str, Any]:
    return {
        "array": subject(conflict.first),
        "bytes": [conflict.start, conflict.end - 1],
        "threads": [conflict.first_thread, conflict.second_thread],
        "block_size": list(facts.launch.shape),
    }


def reached(facts: KernelFacts, rule: str, guard: Guard, event: Event) -> tuple[int, Witness] | Undecided | None:
    """A thread and inputs for which `guard` holds; None if there are none."""
    found = find_thread(facts.guards, guard)
    if not isinstance(found, NoWitness):
        return found
    return None if found is NoWitness.IMPOSSIBLE else undecided(facts, rule, found.value, event.instruction)
