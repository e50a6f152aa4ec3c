"""The table of a module's kernels, from its index and call graph alone."""

from irscan.execution.launch import Declared, Launch
from irscan.ir.types import LDS_SPACE
from irscan.program.triage import Triage
from irscan.scan.estimates import Estimates
from irscan.scan.unit import Unit
from irscan.views.labels import labels
from irscan.views.model import KernelRow, ModuleView


def named_rows(unit: Unit, first_number: int) -> list[KernelRow]:
    """A row for each kernel, with only its names filled in. The instances of a template stand together."""
    names = labels(kernel.symbol for kernel in unit.module.kernels)
    return [KernelRow(number, symbol, *names[symbol]) for number, symbol in enumerate(names, first_number)]


def module_view(unit: Unit, name: str, rows: list[KernelRow]) -> ModuleView:
    """Fills in the estimates of `rows`."""
    module, estimates, triage = unit.module, Estimates(unit), Triage(unit.module)
    kernels = {kernel.symbol: kernel for kernel in module.kernels}
    for row in rows:
        kernel = kernels[row.symbol]
        estimate = estimates(kernel)
        row.block = _block(unit.declared(kernel))
        row.lds_bytes, row.barriers, row.noalias = estimate.lds_bytes, estimate.barriers, len(estimate.parameters)
        row.has_dynamic_lds = any(array.external for array in estimate.arrays) or any(
            argument.type.space == LDS_SPACE for argument in kernel.arguments
        )
        row.noalias_into_lds = len(triage.restrict_into_lds(kernel) & estimate.parameters)
    target = unit.target
    return ModuleView(
        name,
        module.source_file,
        module.producer,
        target.name,
        unit.is_optimized,
        target.lds_capacity,
        len(kernels),
        rows,
    )


def _block(declared: Declared) -> str:
    if declared.shape:
        return Launch(declared.shape, 0).text
    return "any" if declared.threads is None else f"{'' if declared.is_exact else '<='}{declared.threads}"
