"""The phases between barriers, and the bytes of each LDS array that they read and write."""

from dataclasses import replace

from irscan.core.findings import Location
from irscan.execution.events import Access, Event, MemoryEvent, MemoryObject
from irscan.views.context import ViewContext, synchronization
from irscan.views.model import ArrayView, Phase, PhaseUse, Step

_WITH_BARRIER = ("fence", "drain")


def lds_map(context: ViewContext) -> list[ArrayView]:
    views = []
    for array, accesses in context.facts.lds_arrays.items():
        by_phase: dict[int, list[Access]] = {}
        for access in accesses:
            by_phase.setdefault(context.facts.phases.phase_of(access.event), []).append(access)
        uses = [
            PhaseUse(
                phase,
                context.bytes(each for each in listed if each.event.reads),
                context.bytes(each for each in listed if each.event.writes),
            )
            for phase, listed in by_phase.items()
        ]
        reached = (side.ranges[-1][1] + 1 for use in uses for side in (use.reads, use.writes) if side.ranges)
        views.append(ArrayView(context.names[array], array.size, max([array.size or 1, *reached]), uses))
    return views


def timeline(context: ViewContext) -> list[Phase]:
    facts = context.facts
    ends, phases = set[Event](facts.phases.ends), [Phase(0)]
    pending: dict[tuple[Location, str, MemoryObject], list[Access]] = {}

    def flush() -> None:
        phases[-1].steps += (_access_step(context, place, accesses) for (place, *_), accesses in pending.items())
        pending.clear()

    for event in facts.trace.events:
        phase = phases[-1]
        if isinstance(event, MemoryEvent) and event.space == "lds":
            for access in event.accesses:
                pending.setdefault((context.place_in_phase(event), event.kind, access.object), []).append(access)
        elif kind := context.global_kind(event):
            phase.global_reads += kind != "write"
            phase.global_writes += kind != "read"
        elif described := synchronization(event):
            flush()
            place, threads = context.place(event.instruction), context.threads([event.guard])
            step = Step(*described, place, threads, not event.guard.is_known)
            if event in ends:
                phase.end, phase.is_later_iterations = [step], event.is_beyond
                while phase.steps and _comes_with(phase.steps[-1], step):
                    phase.end.insert(0, phase.steps.pop())
                phases.append(Phase(len(phases)))
            elif phase.number and not phase.steps and _is_acquire_of(phases[-2].end[-1], step):
                phases[-2].end.append(step)
            else:
                phase.steps.append(step)
    flush()
    firsts: dict[object, int] = {}
    for phase in phases:
        # Unrolled code repeats a phase with instructions of its own.
        steps = (replace(step, accesses=()) for step in phase.steps)
        key = (*steps, None, *phase.end, phase.global_reads, phase.global_writes, phase.is_later_iterations)
        if firsts.setdefault(key, phase.number) != phase.number:
            phase.same_as = firsts[key]
    return phases


def _comes_with(step: Step, barrier: Step) -> bool:
    return step.kind in _WITH_BARRIER and step.location == barrier.location


def _is_acquire_of(barrier: Step, step: Step) -> bool:
    """In a loop the next fence at a barrier's place can also be the release of its next round."""
    is_release = step.text.startswith("fence release")
    return step.kind == "fence" and barrier.kind != "fence" and _comes_with(step, barrier) and not is_release


def _access_step(context: ViewContext, place: Location, accesses: list[Access]) -> Step:
    event = accesses[0].event
    manner = " (atomic)" if event.order else " (async)" if event.counter else ""
    return Step(
        event.kind,
        f"{event.kind} {context.names[accesses[0].object]}{manner}",
        place,
        context.threads(access.guard for access in accesses),
        not any(access.guard.is_known for access in accesses),
        context.bytes(accesses),
        tuple(sorted({context.number[access] for access in accesses})),
        len({access.event for access in accesses}),
    )
