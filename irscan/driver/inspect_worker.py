"""What a worker does with one module for `irscan inspect`. The analyses are imported there, not in the parent."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from irscan.core.errors import IrscanError, UnsupportedError
from irscan.core.findings import InputResult, Report
from irscan.core.launches import KernelLaunch
from irscan.driver.staging import Context
from irscan.driver.tasks import ModuleResult, load
from irscan.views.model import KernelView, ModuleView
from irscan.views.selection import matching_kernels, others_notice

if TYPE_CHECKING:
    from irscan.scan.unit import Unit

# A module up to this size is checked in about a second, so its overview does not wait to be asked.
_MAX_SMALL_MODULE_LINES = 10_000


@dataclass(frozen=True)
class Request:
    kernel: str | None = None
    access: str | None = None
    check: bool | None = None
    """Whether the overview runs the rules when the cache has no result; None leaves it to the module's size."""
    first_number: int = 1


@dataclass(frozen=True)
class Subject:
    text: Path
    name: str
    """Of the module within its input."""
    label: str
    launches: tuple[KernelLaunch, ...]
    known: ModuleResult | None
    """What the cache has."""


@dataclass
class Inspected:
    result: ModuleResult
    module: ModuleView
    kernel: KernelView | None = None
    notices: list[str] = field(default_factory=list)


def inspect_module(context: Context, subject: Subject, request: Request) -> Inspected:
    from irscan.scan.unit import Unit, analysing

    with analysing():
        unit = Unit(load(subject.text), context.settings.options, subject.launches)
        if request.kernel is None:
            return _overview(context, subject, unit, request)
        return _kernel(subject.name, unit, subject.label, request)


def _overview(context: Context, subject: Subject, unit: "Unit", request: Request) -> Inspected:
    from irscan.scan.module import Scan
    from irscan.views.overview import module_view, named_rows
    from irscan.views.pictures import draw_kernels

    view = module_view(unit, subject.name, named_rows(unit, request.first_number))
    is_small = sum(function.size for function in unit.module.by_number) <= _MAX_SMALL_MODULE_LINES
    if subject.known:
        report, view.findings_from = subject.known.report, "cache"
    elif is_small if request.check is None else request.check:
        report, view.findings_from = Scan(unit, subject.label, context.settings.cache).run(), "scan"
    else:
        unchecked = InputResult(subject.label, kernels=view.kernel_count, kernels_skipped=view.kernel_count)
        unchecked.producer, unchecked.targets, unchecked.optimized = view.producer, (view.target,), view.optimized
        return Inspected(ModuleResult(Report(inputs=[unchecked])), view)
    views = draw_kernels(unit, subject.label, report, is_thorough=is_small) if context.settings.pictures else None
    return Inspected(ModuleResult(report, views), view)


def _kernel(name: str, unit: "Unit", label: str, request: Request) -> Inspected:
    from irscan.scan.module import Scan
    from irscan.views.kernel import kernel_view
    from irscan.views.overview import module_view, named_rows

    matches = matching_kernels(request.kernel or "", named_rows(unit, request.first_number))
    view, row = module_view(unit, name, matches[:1]), matches[0]
    scan = Scan(unit, label)
    try:
        _, facts = next(unit.facts([each for each in unit.module.kernels if each.symbol == row.symbol]))
        if isinstance(facts, UnsupportedError):
            raise facts
        scan.check(facts)
        report = scan.report()
        kernel = kernel_view(facts, label, report.findings, access=request.access)
    except UnsupportedError as error:
        raise IrscanError(f"kernel {row.number}, {row.name}, cannot be analysed: {error}") from None
    report.inputs[0].kernels = 1
    view.findings_from = "kernel"
    return Inspected(ModuleResult(report), view, kernel, others_notice(matches))
