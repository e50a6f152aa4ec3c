"""Runs the rules over the kernels of one module, and keeps account of what they could not decide."""

import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.coverage import decided_accesses
from irscan.analysis.program.triage import Reach, Triage
from irscan.analysis.unit import Unit, analysing
from irscan.errors import UnsupportedError
from irscan.findings import SEVERITIES, Finding, InputResult, Report, Undecided
from irscan.ir.module import Definition
from irscan.names import short_name
from irscan.options import ScanOptions
from irscan.report.merge import merge_findings
from irscan.rules import Rule, catalog, noalias_lds, restrict_on_lds
from irscan.schedule import DEFAULT_BUDGET, FLATTENING_WEIGHT, batches, rounds

_RESTRICT_RULES = frozenset([noalias_lds.ID, restrict_on_lds.ID])
# After this much work, a further instance is not flattened just to show a defect that one has already shown.
_CONFIRMING_BUDGET = 30_000
_OVER_BUDGET = "further instances of a template exceeded the work budget; --effort full checks them all"


def scan_module(text: str, path: str, options: ScanOptions) -> Report:
    """`text` is valid IR as LLVM prints it, and `path` the name that the report gives it."""
    with analysing():
        return Scan(Unit(text, options), path).run()


class Scan:
    def __init__(self, unit: Unit, path: str) -> None:
        self._unit = unit
        self._options = options = unit.options
        chosen = (rule for rule in catalog(options.patterns).values() if rule.check and rule.id not in options.ignore)
        self._rules = [rule for rule in chosen if options.select is None or rule.id in options.select]
        self._is_restrict_only = {rule.id for rule in self._rules} <= _RESTRICT_RULES
        self._triage = Triage(unit.module)
        self._findings: dict[object, Finding] = {}
        self._kernels_at: dict[object, set[str]] = {}
        self._open: dict[tuple[str, str], tuple[Undecided, dict[str, int]]] = {}
        self._skipped: set[Definition] = set()
        self._restrict_sites: dict[tuple[str, str, int], object] = {}
        self._looked_at: set[tuple[str, int]] = set()
        self._work = 0
        module = unit.module
        self._result = InputResult(path, kernels=len(module.kernels), producer=module.producer)
        self._result.targets, self._result.optimized = (unit.target.name,), unit.is_optimized

    def run(self) -> Report:
        kernels = [kernel for kernel in self._unit.module.kernels if self._is_candidate(kernel)]
        first, further = rounds(kernels)
        for batch in (batch for part in (first, further) for batch in batches(self._affordable(part, part is first))):
            for kernel, facts in self._unit.facts(batch):
                if isinstance(facts, UnsupportedError):
                    self._skip(kernel, "*", str(facts))
                else:
                    self.check(facts)
                del facts
        self._note_uncalled()
        return self.report()

    def _is_candidate(self, kernel: Definition) -> bool:
        if not self._is_restrict_only:
            return True
        has_scopes = self._unit.module.has_alias_scopes and self._triage.uses_lds(kernel)
        return bool(self._rules) and (has_scopes or bool(self._triage.restrict_into_lds(kernel)))

    def _affordable(self, kernels: list[Definition], is_first_round: bool) -> Iterator[Definition]:
        effort = self._options.effort
        for kernel in kernels:
            work = self._work + FLATTENING_WEIGHT * self._unit.skeletons.lines_linked
            budget = _CONFIRMING_BUDGET if self._is_restrict_only else DEFAULT_BUDGET
            if is_first_round or effort is None or work * 100 < budget * effort or self._may_hide_restrict(kernel):
                yield kernel
            elif not self._is_restrict_only:
                self._skip(kernel, "*", _OVER_BUDGET)

    def _may_hide_restrict(self, kernel: Definition) -> bool:
        """No budget excuses the main defect. A kernel whose suspects are all shown already joins their findings."""
        if not any(rule.id in _RESTRICT_RULES for rule in self._rules):
            return False
        if self._unit.module.has_alias_scopes:
            return self._is_restrict_only
        suspects = self._triage.restrict_into_lds(kernel)
        for function, index in suspects:
            # Without a barrier inside there is only a note to give, and one look at the parameter gives it.
            key, calls = (short_name(function.symbol), index), self._unit.calls
            is_harmless = key in self._looked_at and not self._triage.may_synchronize(function, calls)
            if not is_harmless and (noalias_lds.ID, *key) not in self._restrict_sites:
                return True
        for (_, name, index), site in self._restrict_sites.items():
            if any((short_name(function.symbol), position) == (name, index) for function, position in suspects):
                self._kernels_at[site].add(kernel.symbol)
        return False

    def check(self, facts: KernelFacts) -> None:
        """Runs the chosen rules on one kernel. A rule that fails there costs no other rule its result."""
        kernel, facts.known_sites = facts.kernel.definition, self._findings
        try:
            if not self._is_restrict_only:
                accesses, decided = facts.get(decided_accesses)
                self._result.lds_accesses += accesses
                self._result.lds_accesses_decided += decided
            for rule in self._rules:
                self._apply(rule, facts)
            self._looked_at |= {(short_name(each.symbol), index) for each, index in facts.sites.restrict_parameters}
        except Exception as error:
            self._skip(kernel, "*", _reason(error))
        self._work += facts.work

    def _apply(self, rule: Rule, facts: KernelFacts) -> None:
        assert rule.check
        kernel, places = facts.kernel.definition, set()
        try:
            for verdict in rule.check(facts):
                if isinstance(verdict, Finding):
                    self._add(verdict, kernel)
                elif (verdict.reason, verdict.location) not in places:
                    places.add((verdict.reason, verdict.location))
                    self._leave_open(verdict, kernel.symbol)
        except UnsupportedError:
            raise
        except Exception as error:
            self._skip(kernel, rule.id, _reason(error))

    def _add(self, finding: Finding, kernel: Definition) -> None:
        known = self._findings.setdefault(site := finding.site, finding)
        if SEVERITIES.index(finding.severity) < SEVERITIES.index(known.severity):
            self._findings[site] = finding
        self._kernels_at.setdefault(site, set()).add(kernel.symbol)
        if finding.rule in _RESTRICT_RULES and finding.severity != "warning":
            self._restrict_sites[finding.rule, finding.function, finding.details["ir_parameter"]] = site

    def _leave_open(self, question: Undecided, symbol: str) -> None:
        counts = self._open.setdefault((question.rule, question.reason), (question, {}))[1]
        counts[symbol] = counts.get(symbol, 0) + question.count

    def _skip(self, kernel: Definition, rule: str, reason: str) -> None:
        self._skipped.add(kernel)
        self._leave_open(Undecided(rule, reason), kernel.symbol)

    def _note_uncalled(self) -> None:
        """With -fgpu-rdc, a function's kernels can lie in another unit."""
        module = self._unit.module
        called = module.reachable(module.kernels)
        for function in module.by_number:
            if function not in called and function.is_exported and self._triage.reach(function) != Reach():
                reason = "no kernel in this module calls the function; link the device code first"
                self._leave_open(Undecided(noalias_lds.ID, reason), function.symbol)

    def report(self) -> Report:
        result, path = self._result, self._result.path
        result.kernels_skipped = len(self._skipped)
        result.status = "incomplete" if self._skipped else "ok"
        result.undecided = [
            replace(question, count=sum(counts.values()), kernels=tuple(sorted(counts)))
            for question, counts in self._open.values()
        ]
        # A parameter that is an error in one kernel needs no note for another.
        errors = {finding.site[1:] for finding in self._findings.values() if finding.rule == noalias_lds.ID}
        findings = [
            replace(finding, kernels=tuple(self._kernels_at[site]), input=path, inputs=(path,))
            for site, finding in self._findings.items()
            if finding.rule != restrict_on_lds.ID or finding.site[1:] not in errors
        ]
        return Report(merge_findings(findings), [result])


def _reason(error: Exception) -> str:
    if isinstance(error, UnsupportedError):
        return str(error)
    if isinstance(error, MemoryError):
        raise error
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"irscan failed, which is a bug worth reporting: {error!r} at {PurePath(origin.filename).name}:{origin.lineno}"
    )
