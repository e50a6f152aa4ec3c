"""Gathers the verdicts on the kernels of one module: a finding for each source site, and a count of what is open."""

from collections.abc import Sequence
from dataclasses import replace

from irscan.core.findings import SEVERITIES, Finding, InputResult, KernelResult, Report, Undecided, Verdict
from irscan.core.merge import merge_findings
from irscan.rules import Rule
from irscan.scan.kernel import KernelVerdict


class Collector:
    def __init__(self, result: InputResult, rules: Sequence[Rule]) -> None:
        self.result = result
        self.findings: dict[object, Finding] = {}
        """By site, the first of the most severe."""
        self._superseded_by = {rule.id: rule.traits.superseded_by for rule in rules}
        self._kernels_at: dict[object, set[str]] = {}
        self._notices: dict[str, None] = {}
        self._open: dict[tuple[str, str], tuple[Undecided, dict[str, int]]] = {}

    def add(self, symbol: str, verdict: KernelVerdict) -> None:
        result = self.result
        for finding in verdict.findings:
            known = self.findings.setdefault(site := finding.site, finding)
            if SEVERITIES.index(finding.severity) < SEVERITIES.index(known.severity):
                self.findings[site] = finding
            self._kernels_at.setdefault(site, set()).add(symbol)
        for question in verdict.undecided:
            self.leave_open(question, symbol)
        self._notices.update(dict.fromkeys(verdict.notices))
        result.lds_accesses += verdict.lds_accesses
        result.lds_accesses_decided += verdict.lds_accesses_decided
        result.kernel_results.append(
            KernelResult(
                symbol,
                _outcome(verdict),
                result.targets[0],
                verdict.lds_accesses > 0,
                verdict.shape_source,
                verdict.shapes,
            )
        )

    def leave_open(self, question: Undecided, symbol: str) -> None:
        counts = self._open.setdefault((question.rule, question.reason), (question, {}))[1]
        counts[symbol] = counts.get(symbol, 0) + question.count

    def report(self) -> Report:
        result, path = self.result, self.result.path
        result.kernels_skipped = sum(kernel.verdict == "unchecked" for kernel in result.kernel_results)
        result.status = "incomplete" if result.kernels_skipped else "ok"
        result.undecided = [
            replace(question, count=sum(counts.values()), kernels=tuple(sorted(counts)))
            for question, counts in self._open.values()
        ]
        findings = [
            replace(finding, kernels=tuple(self._kernels_at[site]), input=path, inputs=(path,))
            for site, finding in self.findings.items()
            if (self._superseded_by[finding.rule], *finding.site[1:]) not in self.findings
        ]
        return Report(merge_findings(findings), [result], list(self._notices))


def _outcome(verdict: KernelVerdict) -> Verdict:
    if any(question.rule == "*" for question in verdict.undecided):
        return "unchecked"
    if any(finding.severity != "note" for finding in verdict.findings):
        return "findings"
    return "undecided" if verdict.undecided else "cleared"
