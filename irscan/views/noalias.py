"""Each noalias parameter of a kernel and its callees: where it points, and the calls that bring it there."""

from dataclasses import replace

from irscan.analysis.noalias.runs import Run, runs_in
from irscan.execution.events import MemoryObject, NoaliasCall
from irscan.views.context import ViewContext
from irscan.views.model import NoaliasView


def noalias_parameters(context: ViewContext) -> list[NoaliasView]:
    """Those that point into LDS come first."""
    facts = context.facts
    runs = {event: Run(event) for event in facts.trace.events if isinstance(event, NoaliasCall)}
    for run in runs_in(facts):
        known = runs.setdefault(run.noalias_call, replace(run, accesses=[]))
        known.accesses += run.accesses
    calls: dict[object, list[Run]] = {}
    for noalias_call, run in runs.items():
        # The runs of one call in a loop are one entry; optimized IR has no calls to tell apart.
        call = noalias_call.instruction if noalias_call.function else None
        calls.setdefault((noalias_call.symbol, noalias_call.parameter, run.name, call), []).append(run)
    return sorted((_view(context, listed) for listed in calls.values()), key=lambda view: not view.is_lds)


def _view(context: ViewContext, runs: list[Run]) -> NoaliasView:
    facts, first = context.facts, runs[0].noalias_call
    parameter, events = context.parameter(runs[0]), facts.trace.events
    accesses = [access for run in runs for access in run.accesses]
    offsets: dict[MemoryObject, set[object]] = {access.object: set() for access in accesses}
    for noalias_call in (run.noalias_call for run in runs):
        if noalias_call.pointer is None:
            continue
        for address in noalias_call.pointer().addresses:
            if address.when.may & noalias_call.guard.may:
                offsets.setdefault(address.object, set()).add(address.offset)
    stack = facts.kernel.stack(first.instruction) if first.function else ()
    spans = [
        (facts.phases.phase_of(run.noalias_call), facts.phases.phase_of(events[run.noalias_call.end])) for run in runs
    ]
    return NoaliasView(
        parameter.function,
        parameter.name or parameter.text,
        replace(parameter.location, ir=""),
        [_target(context, *entry) for entry in offsets.items()],
        any(target.space == "lds" for target in offsets),
        [replace(frame, ir="") for place in stack for frame in place.frames][::-1],
        max(spans, key=lambda span: span[1] - span[0]),
        len({access.event.instruction for access in accesses if access.event.reads}),
        len({access.event.instruction for access in accesses if access.event.writes}),
    )


def _target(context: ViewContext, target: MemoryObject, offsets: set[object]) -> str:
    name = context.names.get(target) or target.name.replace("`", "")
    if offsets - {0}:
        only = next(iter(offsets))
        name += f" + {only}" if len(offsets) == 1 and isinstance(only, int) and only < 1 << 63 else " + an offset"
    return f"{name} ({'LDS' if target.space == 'lds' else target.space})"
