"""Runs the rules over every kernel of one module."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.banks import with_lane_assumption
from irscan.core.cache import Cache
from irscan.core.errors import UnsupportedError
from irscan.core.findings import InputResult, Report
from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.ir.module import Definition
from irscan.ir.source import Place
from irscan.rules import catalog
from irscan.scan.batches import batches
from irscan.scan.collector import Collector, JudgedKernel
from irscan.scan.gaps import Gaps
from irscan.scan.kernel import KernelVerdict, judge_kernel, unchecked
from irscan.scan.kernel_cache import KernelCache
from irscan.scan.shares import Share
from irscan.scan.unit import Unit, analysing


def scan_module(
    text: str, path: str, options: ScanOptions, launches: Iterable[KernelLaunch] = (), cache: Cache | None = None
) -> Report:
    """`text` is valid IR as LLVM prints it, and `path` the name that the report gives it."""
    with analysing():
        return Scan(Unit(text, options, launches), path, cache).run()


def judge_share(
    text: str, options: ScanOptions, launches: Iterable[KernelLaunch], cache: Cache | None, index: int, count: int
) -> Share:
    """Judges one of `count` stretches of the module's kernels; see `irscan.scan.shares`."""
    with analysing():
        unit = Unit(text, options, launches)
        scan, kernels = Scan(unit, "", cache), unit.module.kernels
        scan.check_all(kernels[len(kernels) * index // count : len(kernels) * (index + 1) // count])
        return scan.collector


class Scan:
    def __init__(self, unit: Unit, path: str, cache: Cache | None = None) -> None:
        self._unit = unit
        self._path = path
        options, module = unit.options, unit.module
        allowed = [rule for rule in catalog(options.patterns).values() if rule.check and rule.id not in options.ignore]
        chosen = [rule for rule in allowed if options.select is None or rule.id in options.select]
        # A rule finds the same alone as in a full run only if those that can overrule it run too.
        overruling = {rule.traits.superseded_by for rule in chosen}
        self._rules = [rule for rule in allowed if rule in chosen or rule.id in overruling]
        self._cache = KernelCache(unit, cache) if cache else None
        self._gaps = Gaps(unit, chosen)
        result = InputResult(path, kernels=len(module.kernels), producer=module.producer)
        result.targets, result.optimized = (unit.target.name,), unit.is_optimized
        result.gaps = list(self._gaps.of_uncalled())
        self.collector = Collector(result, {rule.id: rule.traits.superseded_by for rule in chosen})

    def run(self) -> Report:
        self.check_all(self._unit.module.kernels)
        return self.report()

    def check_all(self, kernels: Sequence[Definition]) -> None:
        known = {kernel: self._verdict_at_hand(kernel) for kernel in kernels}
        pending = (kernel for kernel, verdict in known.items() if verdict is None)
        flattened = chain.from_iterable(map(self._unit.facts, batches(pending, self._unit.skeletons)))
        for kernel, verdict in known.items():
            if verdict is not None:
                self._collect(kernel, verdict)
                continue
            facts = next(flattened)[1]
            if isinstance(facts, UnsupportedError):
                self._collect(kernel, unchecked(str(facts)))
            else:
                self.check(facts)
                facts.release()

    def _verdict_at_hand(self, kernel: Definition) -> KernelVerdict | None:
        if not self._is_candidate(kernel):
            return KernelVerdict()
        return self._cache.verdict(kernel) if self._cache else None

    def _is_candidate(self, kernel: Definition) -> bool:
        if not all(rule.traits.needs_noalias_into_lds for rule in self._rules):
            return True
        return bool(self._rules) and self._unit.may_pass_lds_as_noalias(kernel)

    def check(self, facts: KernelFacts) -> None:
        judge = partial(judge_kernel, rules=self._rules)
        self._collect(facts.kernel.definition, self._cache.judged(facts, judge) if self._cache else judge(facts))

    def _collect(self, kernel: Definition, verdict: KernelVerdict) -> None:
        chosen, target = self.collector.superseded_by.keys(), self._unit.target
        overruled = frozenset(each.site for each in verdict.findings if each.rule not in chosen)
        verdict = replace(
            verdict,
            findings=[with_lane_assumption(each, target) for each in verdict.findings if each.rule in chosen],
            undecided=[each for each in verdict.undecided if each.rule in chosen or each.rule == "*"],
        )
        gaps = tuple(self._gaps.of_kernel(kernel, verdict))
        self.collector.add(JudgedKernel(kernel.symbol, Place(kernel, 0).frames[0], verdict, gaps, overruled))

    def report(self) -> Report:
        return self.collector.report(self._path)
