"""The phrases and the building blocks that findings share."""

from collections.abc import Iterable, Mapping
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.conflicts import Conflict
from irscan.core.findings import ANY_ARGUMENT, Finding, Location, Related, Severity, Undecided
from irscan.execution.events import Access, Barrier, Branch, Event, MemoryEvent
from irscan.ir.model import Instruction
from irscan.program.places import Placement
from irscan.symbolic.arithmetic import signed
from irscan.symbolic.nodes import Guard
from irscan.symbolic.witness import NoWitness, Witness, find_thread

_VERBS = {"read": "reads", "write": "writes", "update": "updates"}
SAMPLED = "the run-time offsets that were tried can occur"
ON_DATA = "the data can send the threads this way"


def finding(
    rule: str,
    severity: Severity,
    where: Placement | Location,
    message: str,
    *,
    subject: str = "",
    related: Iterable[Related] = (),
    path: Iterable[Related] = (),
    remedy: str = "",
    assumptions: Iterable[str] = (),
    details: Mapping[str, Any] | None = None,
) -> Finding:
    """An error that rests on assumptions becomes a warning. Empty assumptions are left out.

    A finding about memory accesses is placed by `facts.places.of_pair` or `of_access`.
    """
    placement = where if isinstance(where, Placement) else Placement(where)
    assumed = tuple(dict.fromkeys(each for each in assumptions if each))
    return Finding(
        rule,
        "warning" if assumed and severity == "error" else severity,
        placement.location.function,
        message,
        placement.location,
        subject=subject,
        related=_with_placement(tuple(related), placement),
        path=tuple(path),
        remedy=remedy,
        assumptions=assumed,
        details=dict(details or {}),
        counterpart=placement.counterpart,
        access=placement.access,
    )


def _with_placement(related: tuple[Related, ...], placement: Placement) -> tuple[Related, ...]:
    """Adds the places of `placement` that the rule does not show already."""
    shown = [placement.location, *(each.location for each in related)]
    if placement.access and placement.access not in shown:
        related = (Related("the call leads here", placement.access), *related)
    if placement.counterpart and placement.counterpart not in shown:
        related = (*related, Related("reached from here", placement.counterpart))
    return related


def where_threads_part(facts: KernelFacts, event: Event, threads: tuple[int, int], witness: Witness) -> Placement:
    """For an event that only one of two threads reaches. A helper is not to blame for its caller's condition."""
    models = [witness.model(facts.launch.threads, thread) for thread in threads]

    def takers(guard: Guard) -> int:
        return sum(witness.holds(guard, thread, model) for thread, model in zip(threads, models, strict=True))

    for branch in reversed(facts.trace.events[: event.index]):
        if isinstance(branch, Branch) and takers(branch.guard) == 2 and any(takers(g) == 1 for _, g in branch.edges):
            return facts.places.under_branch(branch.instruction, event.instruction)
    return Placement(facts.places.of(event.instruction))


def undecided(facts: KernelFacts, rule: str, reason: str, instruction: Instruction) -> Undecided:
    return Undecided(rule, reason, location=facts.places.of(instruction))


def at(facts: KernelFacts, event: Event, message: str) -> Related:
    return Related(message, facts.places.of(event.instruction))


def verb(event: MemoryEvent) -> str:
    return _VERBS[event.kind]


def byte_range(start: int, end: int) -> str:
    return f"byte {start}" if end == start + 1 else f"bytes {start}..{end - 1}"


def array_name(access: Access) -> str:
    return access.object.name.strip("`")


def subject(access: Access) -> str:
    return array_name(access) if access.object.variable else ANY_ARGUMENT


def given(witness: Witness) -> str:
    """Such as " (with `n` = 3)"; empty when no input matters."""
    return f" (with {inputs})" if (inputs := witness.describe()) else ""


def witness_inputs(witness: Witness) -> dict[str, int]:
    return {
        term.label.replace("`", ""): signed(value, term.bits) for term, value in witness.inputs.items() if term.label
    }


def on_data(witness: Witness) -> str:
    return ON_DATA if witness.assumed else ""


def barrier_name(barrier: Barrier) -> str:
    known: dict[object, str] = {-1: "the workgroup barrier", -3: "the cluster barrier"}
    return known.get(barrier.id, f"barrier {barrier.id}")


def deed(facts: KernelFacts, access: Access, thread: int, conflict: Conflict) -> str:
    """Such as "thread 3 writes bytes 12..15 of `tile`"."""
    where = f"{byte_range(conflict.start, conflict.end)} of {access.object.name}"
    return f"{facts.launch.thread_name(thread)} {verb(access.event)} {where}"


def sides(facts: KernelFacts, conflict: Conflict) -> tuple[tuple[Related, ...], tuple[Related, ...]]:
    """Each access with its thread, and the call that leads there if they lie in different helpers."""

    def side(access: Access, thread: int, call: Location) -> tuple[Related, ...]:
        itself = at(facts, access.event, deed(facts, access, thread, conflict) + " here")
        return (itself,) if call == itself.location else (itself, Related("called from here", call))

    earlier, later = facts.places.parting(conflict.first.event.instruction, conflict.second.event.instruction)
    return side(conflict.first, conflict.first_thread, earlier), side(conflict.second, conflict.second_thread, later)


def both_sides(facts: KernelFacts, conflict: Conflict) -> tuple[Related, ...]:
    first, second = sides(facts, conflict)
    return first + second


def witness_details(facts: KernelFacts, conflict: Conflict) -> dict[str, Any]:
    return {
        "array": array_name(conflict.first),
        "bytes": [conflict.start, conflict.end - 1],
        "threads": [conflict.first_thread, conflict.second_thread],
        "block_size": list(facts.launch.shape),
        "inputs": witness_inputs(conflict.witness),
    }


def reached(facts: KernelFacts, rule: str, guard: Guard, event: Event) -> tuple[int, Witness] | Undecided | None:
    """A thread and inputs for which `guard` holds; None if there are none."""
    found = find_thread(facts.guards, guard)
    if not isinstance(found, NoWitness):
        return found
    return None if found is NoWitness.IMPOSSIBLE else undecided(facts, rule, found.value, event.instruction)
