"""What a worker does with one module for `irscan inspect`. The analyses are imported there, not in the parent."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from irscan.core.errors import IrscanError, UnsupportedError
from irscan.core.findings import InputResult, Report
from irscan.driver.tasks import Context, ModuleResult, StagedModule, cached_result, read_module, remember
from irscan.inputs import targets
from irscan.views.model import KernelView, ModuleView
from irscan.views.selection import matching_kernels, others_notice

if TYPE_CHECKING:
    from irscan.scan.unit import Unit

SMALL_MODULE_LINES = 10_000
"""A module up to this size is checked in about a second, so its overview does not wait to be asked."""


@dataclass(frozen=True)
class Request:
    kernel: str | None = None
    access: str | None = None
    check: bool | None = None
    """Whether the overview runs the rules when the cache has no result; None leaves it to the module's size."""
    first_number: int = 1


@dataclass
class Inspected:
    result: ModuleResult
    module: ModuleView | None = None
    kernel: KernelView | None = None
    notices: list[str] = field(default_factory=list)


def inspect_module(context: Context, module: StagedModule, label: str, request: Request) -> Inspected:
    text = read_module(module)
    arch = targets.module_arch(text)
    if not targets.is_chosen(arch, context.settings.archs):
        return Inspected(ModuleResult(None, arch))

    from irscan.patterns.library import keep_parsed_in
    from irscan.scan.unit import Unit, analysing

    keep_parsed_in(context.settings.cache)
    with analysing():
        unit = Unit(text, context.settings.options)
        if request.kernel is None:
            return _overview(context, module, unit, label, request)
        return _kernel(module, unit, label, request)


def _overview(context: Context, module: StagedModule, unit: "Unit", label: str, request: Request) -> Inspected:
    from irscan.scan.module import Scan
    from irscan.views.illustrated import IllustratingScan
    from irscan.views.overview import module_view, named_rows

    view = module_view(unit, module.name, named_rows(unit, request.first_number))
    is_small = sum(function.size for function in unit.module.by_number) <= SMALL_MODULE_LINES
    may_scan, arch = is_small if request.check is None else request.check, unit.target.arch
    plain = replace(context, settings=replace(context.settings, pictures=False))
    if may_scan and context.settings.pictures:
        scan = IllustratingScan(unit, label, is_thorough=is_small)
        result, view.findings_from = ModuleResult(scan.run(), arch, scan.views), "scan"
        remember(context, module.digest, replace(result, views=None) if is_small else result)
    elif cached := cached_result(context, module.digest) or cached_result(plain, module.digest):
        result, view.findings_from = cached, "cache"
    elif may_scan:
        result, view.findings_from = (
            remember(context, module.digest, ModuleResult(Scan(unit, label).run(), arch)),
            "scan",
        )
    else:
        unchecked = InputResult(label, kernels=view.kernel_count, kernels_skipped=view.kernel_count)
        unchecked.producer, unchecked.targets, unchecked.optimized = view.producer, (view.target,), view.optimized
        return Inspected(ModuleResult(Report(inputs=[unchecked]), arch), view)
    return Inspected(result, view)


def _kernel(module: StagedModule, unit: "Unit", label: str, request: Request) -> Inspected:
    from irscan.scan.module import Scan
    from irscan.views.kernel import kernel_view
    from irscan.views.overview import module_view, named_rows

    matches = matching_kernels(request.kernel or "", named_rows(unit, request.first_number))
    view, row = module_view(unit, module.name, matches[:1]), matches[0]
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
    return Inspected(ModuleResult(report, unit.target.arch), view, kernel, others_notice(matches))
