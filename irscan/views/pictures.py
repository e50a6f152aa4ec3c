"""The pictures of the HTML report. They are drawn after the scan, so its results may come from a cache."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import UnsupportedError
from irscan.core.findings import SEVERITIES, Finding, Report
from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.rules import catalog
from irscan.scan.kernel import judge_kernel
from irscan.scan.unit import Unit, analysing
from irscan.views.kernel import kernel_view

# Each pictured kernel is analysed once more. This many of a module, for each severity, cost a few seconds.
_MAX_KERNELS = 12


def draw_findings(
    text: str, path: str, options: ScanOptions, launches: Iterable[KernelLaunch], report: Report
) -> list[dict[str, Any]]:
    """A `KernelView`, as JSON, of a kernel for each finding. `report` is what the scan of this module gave."""
    with analysing():
        return draw_kernels(Unit(text, options, launches), path, report)


def draw_kernels(unit: Unit, path: str, report: Report, *, is_thorough: bool = False) -> list[dict[str, Any]]:
    """If `is_thorough`, kernels without findings are drawn too, and all with their IR."""
    chosen = _leading_kernels(report, [kernel.symbol for kernel in unit.module.kernels])
    if is_thorough:
        others = [kernel.symbol for kernel in unit.module.kernels if kernel.symbol not in chosen]
        chosen |= {symbol: [] for symbol in others[:_MAX_KERNELS]}
    views = []
    for kernel in unit.module.kernels:
        if kernel.symbol in chosen:
            try:
                [(_, facts)] = unit.facts([kernel])
                if not isinstance(facts, UnsupportedError):
                    views.append(_draw(unit, facts, path, chosen[kernel.symbol], is_thorough))
            except MemoryError:
                raise
            except Exception as error:
                # The format must not change the result of a check, so a picture that fails is only reported as missing.
                views.append({"symbol": kernel.symbol, "error": f"{type(error).__name__}: {error}"})
    return views


def _leading_kernels(report: Report, order: Sequence[str]) -> dict[str, list[Finding]]:
    """The scan takes a finding's words from the first kernel of the module that has it."""
    rank = {symbol: number for number, symbol in enumerate(order)}
    chosen: dict[str, list[Finding]] = {}
    spent = Counter[str]()
    for finding in sorted(report.findings, key=lambda each: SEVERITIES.index(each.severity)):
        symbol = min((each for each in finding.kernels if each in rank), key=rank.__getitem__, default=None)
        if symbol is not None and (symbol in chosen or spent[finding.severity] < _MAX_KERNELS):
            spent[finding.severity] += symbol not in chosen
            chosen.setdefault(symbol, []).append(finding)
    return chosen


def _draw(unit: Unit, facts: KernelFacts, path: str, wanted: list[Finding], is_thorough: bool) -> dict[str, Any]:
    """Only findings that come from these very facts can be found among the instructions, so the rules run again."""
    known, sites = catalog(unit.options.patterns), {finding.site for finding in wanted}
    rules = [
        known[rule] for rule in sorted({finding.rule for finding in wanted}) if rule in known and known[rule].check
    ]
    found = {each.site: each for each in reversed(judge_kernel(facts, rules).findings) if each.site in sites}
    return asdict(kernel_view(facts, path, list(found.values()), is_brief=not is_thorough))
