"""Runs the rules over the kernels of one module, as many as the work budget allows."""

import traceback
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePath

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.coverage import decided_accesses
from irscan.analysis.program.triage import Reach, Triage
from irscan.analysis.unit import Unit, analysing
from irscan.errors import UnsupportedError
from irscan.findings import Finding, InputResult, Location, Report, Undecided
from irscan.ir.module import Definition
from irscan.ir.source import Place
from irscan.ledger import Ledger
from irscan.options import ScanOptions
from irscan.rules import Rule, catalog, noalias_lds, restrict_on_lds
from irscan.schedule import DEFAULT_BUDGET, FLATTENING_WEIGHT, batches, rounds, siblings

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
        self._restrict_findings: dict[object, Finding] = {}
        self._looked_at: set[object] = set()
        self._work = 0
        module = unit.module
        result = InputResult(path, kernels=len(module.kernels), producer=module.producer)
        result.targets, result.optimized = (unit.target.name,), unit.is_optimized
        self.ledger = Ledger(result)

    def run(self) -> Report:
        for batch in self._batches([kernel for kernel in self._unit.module.kernels if self._is_candidate(kernel)]):
            for kernel, facts in self._unit.facts(batch):
                if isinstance(facts, UnsupportedError):
                    self.ledger.skip(kernel.symbol, "*", str(facts))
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

    def _batches(self, kernels: list[Definition]) -> Iterator[list[Definition]]:
        """Each is chosen once the one before it has been checked."""
        first, further = rounds(kernels)
        waiting = deque(further)
        for batch in chain(batches(first), batches(self._affordable(waiting))):
            if not self._is_restrict_only and self._has_budget():
                for kernel in siblings(batch[-1], waiting):
                    waiting.remove(kernel)
                    batch.append(kernel)
            yield batch

    def _has_budget(self) -> bool:
        work = self._work + FLATTENING_WEIGHT * self._unit.skeletons.lines_linked
        budget = _CONFIRMING_BUDGET if self._is_restrict_only else DEFAULT_BUDGET
        return self._options.effort is None or work * 100 < budget * self._options.effort

    def _affordable(self, waiting: deque[Definition]) -> Iterator[Definition]:
        while waiting:
            kernel = waiting.popleft()
            if self._has_budget() or self._may_hide_restrict(kernel):
                yield kernel
            elif not self._is_restrict_only:
                self.ledger.skip(kernel.symbol, "*", _OVER_BUDGET)

    def _may_hide_restrict(self, kernel: Definition) -> bool:
        """No budget excuses the main defect. A kernel whose suspects are all shown already joins their findings."""
        if not any(rule.id in _RESTRICT_RULES for rule in self._rules):
            return False
        if self._unit.module.has_alias_scopes:
            return self._is_restrict_only
        suspects = {_parameter_site(*each): each[0] for each in self._triage.restrict_into_lds(kernel)}
        for site, function in suspects.items():
            is_shown = site in self._restrict_findings and self._restrict_findings[site].rule == noalias_lds.ID
            # Without a barrier inside there is only a note to give, and one look at the parameter gives it.
            if not is_shown and (
                site not in self._looked_at or self._triage.may_synchronize(function, self._unit.calls)
            ):
                return True
        for site in suspects.keys() & self._restrict_findings.keys():
            self.ledger.add(self._restrict_findings[site], kernel.symbol)
        return False

    def check(self, facts: KernelFacts) -> None:
        """Runs the chosen rules on one kernel. A rule that fails there costs no other rule its result."""
        kernel, facts.known_sites = facts.kernel.definition, self.ledger.findings
        try:
            if not self._is_restrict_only:
                accesses, decided = facts.get(decided_accesses)
                self.ledger.result.lds_accesses += accesses
                self.ledger.result.lds_accesses_decided += decided
            for rule in self._rules:
                self._apply(rule, facts)
            self._looked_at |= {_parameter_site(*each) for each in facts.sites.restrict_parameters}
        except Exception as error:
            self.ledger.skip(kernel.symbol, "*", _reason(error))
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
                    self.ledger.leave_open(verdict, kernel.symbol)
        except UnsupportedError:
            raise
        except Exception as error:
            self.ledger.skip(kernel.symbol, rule.id, _reason(error))

    def _add(self, finding: Finding, kernel: Definition) -> None:
        self.ledger.add(finding, kernel.symbol)
        if finding.rule in _RESTRICT_RULES and finding.severity != "warning":
            site = replace(finding.location, ir=""), finding.details["ir_parameter"]
            if finding.rule == noalias_lds.ID or site not in self._restrict_findings:
                self._restrict_findings[site] = finding

    def _note_uncalled(self) -> None:
        """With -fgpu-rdc, a function's kernels can lie in another unit."""
        module = self._unit.module
        called = module.reachable(module.kernels)
        for function in module.by_number:
            if function not in called and function.is_exported and self._triage.reach(function) != Reach():
                reason = "no kernel in this module calls the function; link the device code first"
                self.ledger.leave_open(Undecided(noalias_lds.ID, reason), function.symbol)

    def report(self) -> Report:
        return self.ledger.report()


def _parameter_site(function: Definition, index: int) -> tuple[Location, int]:
    """The same for every instance of a template, and different for overloads."""
    return replace(Place(function, 0).frames[0], ir=""), index


def _reason(error: Exception) -> str:
    if isinstance(error, UnsupportedError):
        return str(error)
    if isinstance(error, MemoryError):
        raise error
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"irscan failed, which is a bug worth reporting: {error!r} at {PurePath(origin.filename).name}:{origin.lineno}"
    )
