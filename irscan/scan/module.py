"""Runs the rules over every kernel of one module."""

from collections.abc import Iterable

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import UnsupportedError
from irscan.core.findings import InputResult, Report, Undecided
from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.ir.module import Definition
from irscan.program.triage import Reach, Triage
from irscan.rules import catalog
from irscan.scan.batches import batches
from irscan.scan.collector import Collector
from irscan.scan.kernel import KernelVerdict, judge_kernel, unchecked
from irscan.scan.unit import Unit, analysing


def scan_module(text: str, path: str, options: ScanOptions, launches: Iterable[KernelLaunch] = ()) -> Report:
    """`text` is valid IR as LLVM prints it, and `path` the name that the report gives it."""
    with analysing():
        return Scan(Unit(text, options, launches), path).run()


class Scan:
    def __init__(self, unit: Unit, path: str) -> None:
        self._unit = unit
        options, module = unit.options, unit.module
        chosen = (rule for rule in catalog(options.patterns).values() if rule.check and rule.id not in options.ignore)
        self._rules = [rule for rule in chosen if options.select is None or rule.id in options.select]
        self._triage = Triage(module)
        result = InputResult(path, kernels=len(module.kernels), producer=module.producer)
        result.targets, result.optimized = (unit.target.name,), unit.is_optimized
        self.collector = Collector(result, self._rules)

    def run(self) -> Report:
        candidates = []
        for kernel in self._unit.module.kernels:
            if self._is_candidate(kernel):
                candidates.append(kernel)
            else:
                self.collector.add(kernel.symbol, KernelVerdict())
        for batch in batches(candidates):
            for kernel, facts in self._unit.facts(batch):
                if isinstance(facts, UnsupportedError):
                    self.collector.add(kernel.symbol, unchecked(str(facts)))
                else:
                    self.check(facts)
                del facts
        self._note_uncalled()
        return self.report()

    def _is_candidate(self, kernel: Definition) -> bool:
        if not all(rule.traits.needs_noalias_into_lds for rule in self._rules):
            return True
        has_scopes = self._unit.module.has_alias_scopes and self._triage.uses_lds(kernel)
        return bool(self._rules) and (has_scopes or bool(self._triage.restrict_into_lds(kernel)))

    def check(self, facts: KernelFacts) -> None:
        self.collector.add(facts.kernel.definition.symbol, judge_kernel(facts, self._rules))

    def _note_uncalled(self) -> None:
        """With -fgpu-rdc, a function's kernels can lie in another unit."""
        module = self._unit.module
        called = module.reachable(module.kernels)
        reason = "no kernel in this module calls the function; link the device code first"
        for function in module.by_number:
            if function not in called and function.is_exported and self._triage.reach(function) != Reach():
                for rule in self._rules:
                    if rule.traits.must_decide:
                        self.collector.leave_open(Undecided(rule.id, reason), function.symbol)

    def report(self) -> Report:
        return self.collector.report()
