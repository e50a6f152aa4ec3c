"""What each barrier is for: the pairs of accesses that would race without it."""

from irscan.analysis.races.separation import separated_pairs
from irscan.execution.events import Access
from irscan.ir.model import Instruction
from irscan.views.context import ViewContext
from irscan.views.model import BarrierView, SeparatedPair, Side


def barrier_views(context: ViewContext) -> list[BarrierView]:
    """One for each chain of calls that leads to a barrier, in the order in which they first run."""
    facts = context.facts
    phases: dict[Instruction, list[int]] = {}
    for number, end in enumerate(facts.phases.ends):
        phases.setdefault(end.instruction, []).append(number)
    separations = facts.get(separated_pairs)
    views = []
    for barrier, ended in phases.items():
        separation = separations.get(barrier)
        found = separation.pairs if separation else []
        pairs = dict.fromkeys(SeparatedPair(_side(context, a, barrier), _side(context, b, barrier)) for a, b in found)
        calls = [frame for frame in facts.places.frames(barrier)[1:] if frame.file]
        is_complete = separation is not None and separation.is_complete
        views.append(BarrierView(context.place(barrier), calls, ended, list(pairs), is_complete))
    return views


def _side(context: ViewContext, access: Access, barrier: Instruction) -> Side:
    array = context.names.get(access.object) or f"{access.object.name.replace('`', '')} ({access.object.space})"
    return Side(access.event.kind, array, context.place(access.event.instruction, barrier))
