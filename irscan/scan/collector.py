"""Gathers the verdicts on the kernels of one module: a finding for each source site, and a count of what is open."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from irscan.core.findings import (
    SEVERITIES,
    Finding,
    InputResult,
    KernelResult,
    Location,
    Report,
    Site,
    Undecided,
    Verdict,
)
from irscan.core.gaps import Gap
from irscan.core.merge import merge_findings

if TYPE_CHECKING:
    from irscan.scan.kernel import KernelVerdict


@dataclass(frozen=True)
class JudgedKernel:
    symbol: str
    location: Location
    verdict: "KernelVerdict"
    gaps: tuple[Gap, ...]
    unreported: frozenset[Site] = frozenset()
    """Those of the findings of rules that ran only because they supersede others."""


@dataclass
class Collector:
    """Plain data, so that a worker can return it."""

    module: InputResult
    """What is known of the module before any kernel is judged."""
    superseded_by: Mapping[str, str]
    """For each chosen rule, the rule whose finding at the same site makes its own needless."""
    kernels: list[JudgedKernel] = field(default_factory=list)
    findings: dict[Site, Finding] = field(default_factory=dict)
    """By site, the first of the most severe."""

    def add(self, kernel: JudgedKernel) -> None:
        self.kernels.append(kernel)
        for finding in kernel.verdict.findings:
            known = self.findings.setdefault(site := finding.site, finding)
            if SEVERITIES.index(finding.severity) < SEVERITIES.index(known.severity):
                self.findings[site] = finding

    def report(self, path: str) -> Report:
        verdicts = [kernel.verdict for kernel in self.kernels]
        results = [_result(kernel, self.module.targets[0]) for kernel in self.kernels]
        gaps = _grouped([*(gap for kernel in self.kernels for gap in kernel.gaps), *self.module.gaps])
        result = replace(
            self.module,
            path=path,
            status="incomplete" if gaps else "ok",
            kernels_skipped=sum(each.verdict == "unchecked" for each in results),
            lds_accesses=sum(each.lds_accesses for each in verdicts),
            lds_accesses_decided=sum(each.lds_accesses_decided for each in verdicts),
            undecided=self._open_questions(),
            kernel_results=results,
            gaps=gaps,
        )
        notices = dict.fromkeys(notice for verdict in verdicts for notice in verdict.notices)
        return Report(merge_findings(self._standing_findings(path)), [result], list(notices))

    def _standing_findings(self, path: str) -> list[Finding]:
        kernels_at: dict[Site, set[str]] = {}
        for kernel in self.kernels:
            for finding in kernel.verdict.findings:
                kernels_at.setdefault(finding.site, set()).add(kernel.symbol)
        found = set(self.findings).union(*(kernel.unreported for kernel in self.kernels))
        return [
            replace(finding, kernels=tuple(kernels_at[site]), input=path, inputs=(path,), targets=self.module.targets)
            for site, finding in self.findings.items()
            if site._replace(rule=self.superseded_by[finding.rule]) not in found
        ]

    def _open_questions(self) -> list[Undecided]:
        groups: dict[tuple[str, str], list[tuple[Undecided, str]]] = {}
        for kernel in self.kernels:
            for question in kernel.verdict.undecided:
                groups.setdefault((question.rule, question.reason), []).append((question, kernel.symbol))
        return [
            replace(
                group[0][0],
                count=sum(question.count for question, _ in group),
                kernels=tuple(sorted({symbol for _, symbol in group})),
            )
            for group in groups.values()
        ]


def _grouped(gaps: Iterable[Gap]) -> list[Gap]:
    symbols: dict[Gap, set[str]] = {}
    for gap in gaps:
        symbols.setdefault(replace(gap, kernels=()), set()).update(gap.kernels)
    return [replace(gap, kernels=tuple(sorted(kernels))) for gap, kernels in symbols.items()]


def _result(kernel: JudgedKernel, target: str) -> KernelResult:
    verdict = kernel.verdict
    uses_lds = verdict.lds_accesses > 0
    return KernelResult(
        kernel.symbol, _outcome(kernel), target, uses_lds, verdict.shape_source, verdict.shapes, kernel.location
    )


def _outcome(kernel: JudgedKernel) -> Verdict:
    verdict = kernel.verdict
    if any(question.rule == "*" for question in verdict.undecided):
        return "unchecked"
    if any(finding.severity != "note" for finding in verdict.findings):
        return "findings"
    return "undecided" if verdict.undecided or kernel.gaps else "cleared"
