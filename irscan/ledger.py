"""Gathers the verdicts on the kernels of one module: a finding for each source site, and a count of what is open."""

from dataclasses import replace

from irscan.findings import SEVERITIES, Finding, InputResult, Report, Undecided
from irscan.report.merge import merge_findings
from irscan.rules import noalias_lds, restrict_on_lds


class Ledger:
    def __init__(self, result: InputResult) -> None:
        self.result = result
        self.findings: dict[object, Finding] = {}
        """By site, the first of the most severe."""
        self._kernels_at: dict[object, set[str]] = {}
        self._open: dict[tuple[str, str], tuple[Undecided, dict[str, int]]] = {}
        self._skipped: set[str] = set()

    def add(self, finding: Finding, symbol: str) -> None:
        known = self.findings.setdefault(site := finding.site, finding)
        if SEVERITIES.index(finding.severity) < SEVERITIES.index(known.severity):
            self.findings[site] = finding
        self._kernels_at.setdefault(site, set()).add(symbol)

    def leave_open(self, question: Undecided, symbol: str) -> None:
        counts = self._open.setdefault((question.rule, question.reason), (question, {}))[1]
        counts[symbol] = counts.get(symbol, 0) + question.count

    def skip(self, symbol: str, rule: str, reason: str) -> None:
        self._skipped.add(symbol)
        self.leave_open(Undecided(rule, reason), symbol)

    def report(self) -> Report:
        result, path = self.result, self.result.path
        result.kernels_skipped = len(self._skipped)
        result.status = "incomplete" if self._skipped else "ok"
        result.undecided = [
            replace(question, count=sum(counts.values()), kernels=tuple(sorted(counts)))
            for question, counts in self._open.values()
        ]
        # A parameter that is an error in one kernel needs no note for another.
        errors = {finding.site[1:] for finding in self.findings.values() if finding.rule == noalias_lds.ID}
        findings = [
            replace(finding, kernels=tuple(self._kernels_at[site]), input=path, inputs=(path,))
            for site, finding in self.findings.items()
            if finding.rule != restrict_on_lds.ID or finding.site[1:] not in errors
        ]
        return Report(merge_findings(findings), [result])
