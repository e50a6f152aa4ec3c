"""Each noalias parameter of a kernel and its callees: where it points, and the calls that bring it there."""

from dataclasses import replace

from irscan.analysis.execution.events import MemoryObject, Promise
from irscan.analysis.noalias.promises import Run, runs_in
from irscan.inspection.model import NoaliasView
from irscan.inspection.survey import Survey


def noalias_parameters(survey: Survey) -> list[NoaliasView]:
    """Those that point into LDS come first."""
    facts = survey.facts
    runs = {event: Run(event) for event in facts.trace.events if isinstance(event, Promise)}
    for run in runs_in(facts):
        known = runs.setdefault(run.promise, replace(run, accesses=[]))
        known.accesses += run.accesses
    calls: dict[object, list[Run]] = {}
    for promise, run in runs.items():
        # The runs of one call in a loop are one entry; optimized IR has no calls to tell apart.
        call = promise.instruction if promise.function else None
        calls.setdefault((promise.symbol, promise.parameter, run.name, call), []).append(run)
    return sorted((_view(survey, listed) for listed in calls.values()), key=lambda view: not view.is_lds)


def _view(survey: Survey, runs: list[Run]) -> NoaliasView:
    facts, first = survey.facts, runs[0].promise
    parameter, events = survey.parameter(runs[0]), facts.trace.events
    accesses = [access for run in runs for access in run.accesses]
    offsets: dict[MemoryObject, set[object]] = {access.object: set() for access in accesses}
    for promise in (run.promise for run in runs):
        for address in promise.pointer().addresses if promise.pointer else ():
            if address.when.may & promise.guard.may:
                offsets.setdefault(address.object, set()).add(address.offset)
    stack = facts.kernel.stack(first.instruction) if first.function else ()
    spans = [(facts.phases.phase_of(run.promise), facts.phases.phase_of(events[run.promise.end])) for run in runs]
    return NoaliasView(
        parameter.function,
        parameter.name,
        replace(parameter.location, ir=""),
        [_target(survey, *entry) for entry in offsets.items()],
        any(target.space == "lds" for target in offsets),
        [replace(frame, ir="") for place in stack for frame in place.frames][::-1],
        max(spans, key=lambda span: span[1] - span[0]),
        len({access.event.instruction for access in accesses if access.event.reads}),
        len({access.event.instruction for access in accesses if access.event.writes}),
    )


def _target(survey: Survey, target: MemoryObject, offsets: set[object]) -> str:
    name = survey.names.get(target) or target.name.replace("`", "")
    if offsets - {0}:
        only = next(iter(offsets))
        name += f" + {only}" if len(offsets) == 1 and isinstance(only, int) and only < 1 << 63 else " + an offset"
    return f"{name} ({'LDS' if target.space == 'lds' else target.space})"
