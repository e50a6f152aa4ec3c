"""A scan that also keeps views of some kernels for the HTML report, while their facts are at hand."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Report
from irscan.core.launches import KernelLaunch
from irscan.core.options import ScanOptions
from irscan.scan.module import Scan
from irscan.scan.unit import Unit, analysing
from irscan.views.kernel import kernel_view

MAX_KERNELS = 12
"""Of one module, for each severity, so that notes cannot use up the pictures of errors."""


def scan_with_views(
    text: str, path: str, options: ScanOptions, launches: Iterable[KernelLaunch] = ()
) -> tuple[Report, list[dict[str, Any]]]:
    """The report is the one that `scan_module` gives."""
    with analysing():
        scan = IllustratingScan(Unit(text, options, launches), path)
        return scan.run(), scan.views


class IllustratingScan(Scan):
    """Pictures the kernel that a finding is taken from; if `is_thorough`, other kernels too, and with their IR."""

    def __init__(self, unit: Unit, path: str, *, is_thorough: bool = False) -> None:
        super().__init__(unit, path)
        self.views: list[dict[str, Any]] = []
        self._is_thorough = is_thorough
        self._pictured = Counter[str]()

    def check(self, facts: KernelFacts) -> None:
        before = dict(self.collector.findings)
        super().check(facts)
        fresh = [finding for site, finding in self.collector.findings.items() if before.get(site) is not finding]
        reasons = {finding.severity for finding in fresh} or (["clean"] if self._is_thorough else [])
        if not any(self._pictured[reason] < MAX_KERNELS for reason in reasons):
            return
        self._pictured.update(reasons)
        try:
            self.views.append(asdict(kernel_view(facts, self._path, fresh, is_brief=not self._is_thorough)))
        except MemoryError:
            raise
        except Exception as error:
            # The format must not change the result of a check, so a picture that fails is only reported as missing.
            self.views.append({"symbol": facts.kernel.definition.symbol, "error": f"{type(error).__name__}: {error}"})
