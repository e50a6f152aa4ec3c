"""The pictures of the HTML report. They are drawn after the scan, so its results may come from a cache."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.core.errors import UnsupportedError
from irscan.core.findings import SEVERITIES, Finding, Report, Site
from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.rules import catalog
from irscan.scan.unit import Unit, analysing
from irscan.views.kernel import kernel_view, under_witness

# Each pictured kernel is flattened and run once more. This many of a module, for each severity, cost a second or two.
_MAX_KERNELS = 12
# The rules take a hundred times as long as the picture on a large kernel, whose graph nobody follows edge by edge.
_MAX_RETRACED_LINES = 500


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


def _draw(unit: Unit, facts: KernelFacts, path: str, findings: list[Finding], is_thorough: bool) -> dict[str, Any]:
    facts = under_witness(facts, findings)
    if facts.kernel.size <= _MAX_RETRACED_LINES:
        findings = _retraced(unit, facts, findings)
    return asdict(kernel_view(facts, path, findings, is_brief=not is_thorough))


def _retraced(unit: Unit, facts: KernelFacts, findings: list[Finding]) -> list[Finding]:
    """A finding keeps only the telling branches of its path. Its rule, run again, leaves the whole way in the facts."""
    known, again = catalog(unit.options.patterns), dict[Site, Finding]()
    for rule in {finding.rule for finding in findings if finding.path} & known.keys():
        if check := known[rule].check:
            with suppress(UnsupportedError):
                again |= {each.site: each for each in check(facts) if isinstance(each, Finding)}
    return [replace(each, location=again.get(each.site, each).location) for each in findings]
