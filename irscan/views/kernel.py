"""Puts the views of one kernel together."""

from collections.abc import Sequence
from dataclasses import replace

from irscan.analysis.facts import KernelFacts
from irscan.core.findings import SEVERITIES, Finding
from irscan.execution.events import Access
from irscan.execution.launch import as_shape
from irscan.views.barriers import barrier_views
from irscan.views.context import ViewContext
from irscan.views.lanes import LaneMaps, chosen_access
from irscan.views.listing import listing
from irscan.views.marks import marked_graph
from irscan.views.model import KernelView, Mark
from irscan.views.noalias import noalias_parameters
from irscan.views.timeline import lds_map, timeline

# Each holds two numbers for every thread, and --access gives any other.
_MAX_LANE_MAPS = 48


def kernel_view(
    facts: KernelFacts, path: str, findings: Sequence[Finding], *, access: str | None = None, is_brief: bool = False
) -> KernelView:
    """A brief view has no IR or barriers, and only the lane maps of its findings. `access` asks for one lane map."""
    facts = under_witness(facts, findings)
    context = ViewContext(facts, path)
    graph, marks = marked_graph(context, findings)
    mapped = [chosen_access(context, access)] if access else _telling_accesses(context, marks, is_brief)
    return KernelView(
        symbol=facts.kernel.definition.symbol,
        location=replace(facts.places.definition, ir=""),
        target=facts.target.name,
        block=facts.launch.text,
        shape_source=facts.launch.source,
        wave=facts.launch.wave,
        bank_count=facts.target.banks,
        lds_bytes=facts.lds_bytes,
        arrays=lds_map(context),
        phases=timeline(context),
        barriers=[] if is_brief else barrier_views(context),
        accesses=context.rows(),
        noalias=noalias_parameters(context),
        lanes=list(map(LaneMaps(context), mapped)),
        graph=graph,
        marks=marks,
        ir=[] if is_brief else listing(context),
    )


def under_witness(facts: KernelFacts, findings: Sequence[Finding]) -> KernelFacts:
    """Of the kernel's launches, one that shows the gravest finding; else the likeliest."""
    gravest = sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))
    sides = next((each.details["block_size"] for each in gravest if "block_size" in each.details), None)
    if sides is None:
        return facts.under(facts.launch)
    launches = (launch for launch_set in facts.launch_sets.all for launch in launch_set.launches)
    known = next((launch for launch in launches if launch.shape == as_shape(sides)), None)
    return facts.under(known or replace(facts.launch, shape=as_shape(sides)))


def _telling_accesses(context: ViewContext, marks: list[Mark], is_brief: bool) -> list[Access]:
    """The worst run of each access that a finding is about; then of each source line; then of the others."""
    worst = {number: max(runs, key=context.degree) for number, runs in context.runs.items()}
    chosen = [worst[mark.access] for mark in marks if mark.access]
    if not is_brief:
        lines: dict[object, Access] = {}
        for access in sorted(worst.values(), key=context.degree, reverse=True):
            lines.setdefault((context.place_in_phase(access.event), access.event.kind, access.object), access)
        chosen += [*lines.values(), *worst.values()]
    return sorted(list(dict.fromkeys(chosen))[:_MAX_LANE_MAPS], key=context.number.__getitem__)
