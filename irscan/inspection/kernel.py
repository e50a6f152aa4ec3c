"""Puts the views of one kernel together."""

from collections.abc import Sequence
from dataclasses import replace

from irscan.analysis.execution.events import Access
from irscan.analysis.facts import KernelFacts
from irscan.findings import Finding
from irscan.inspection.lanes import LaneMaps, chosen_access
from irscan.inspection.listing import listing
from irscan.inspection.marks import marked_graph
from irscan.inspection.model import KernelView, Mark
from irscan.inspection.noalias import noalias_parameters
from irscan.inspection.survey import Survey
from irscan.inspection.timeline import lds_map, timeline

_MAX_LANE_MAPS = 48


def kernel_view(
    facts: KernelFacts, path: str, findings: Sequence[Finding], *, access: str | None = None, is_brief: bool = False
) -> KernelView:
    """A brief view has no IR, and lane maps only for its findings. `access` asks for that one lane map alone."""
    survey = Survey(facts, path)
    graph, marks = marked_graph(survey, findings)
    mapped = [chosen_access(survey, access)] if access else _telling_accesses(survey, marks, is_brief)
    return KernelView(
        symbol=facts.kernel.definition.symbol,
        location=replace(facts.places.definition, ir=""),
        target=facts.target.name,
        block=facts.launch.text,
        block_basis=facts.launch.basis,
        wave=facts.launch.wave,
        bank_count=facts.target.banks,
        lds_bytes=facts.lds_bytes,
        arrays=lds_map(survey),
        phases=timeline(survey),
        accesses=survey.rows(),
        noalias=noalias_parameters(survey),
        lanes=list(map(LaneMaps(survey), mapped)),
        graph=graph,
        marks=marks,
        ir=[] if is_brief else listing(survey),
    )


def _telling_accesses(survey: Survey, marks: list[Mark], is_brief: bool) -> list[Access]:
    """The worst run of each access that a finding is about; then of each source line; then of the others."""
    worst = {number: max(runs, key=survey.degree) for number, runs in survey.runs.items()}
    chosen = [worst[mark.access] for mark in marks if mark.access]
    if not is_brief:
        lines: dict[object, Access] = {}
        for access in sorted(worst.values(), key=survey.degree, reverse=True):
            lines.setdefault((survey.place_in_phase(access.event), access.event.kind, access.object), access)
        chosen += [*lines.values(), *worst.values()]
    return sorted(list(dict.fromkeys(chosen))[:_MAX_LANE_MAPS], key=survey.number.__getitem__)
