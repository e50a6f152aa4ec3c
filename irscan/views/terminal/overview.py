"""The table of kernels."""

import textwrap
from collections.abc import Iterator

from irscan.core.findings import SEVERITIES, KernelResult
from irscan.core.wording import count, printable
from irscan.report import summary
from irscan.report.styled import SEVERITY_STYLES, Line, Span
from irscan.views.model import Inspection, KernelRow, ModuleView
from irscan.views.terminal.layout import WIDTH, clip_start, paragraph

_COLUMNS = f"{'block':>8}{'LDS bytes':>10}{'%':>5}{'barriers':>9}{'noalias':>8}  "


def overview_lines(inspection: Inspection) -> Iterator[Line]:
    for module in inspection.modules:
        yield from module_heading(inspection.path, module)
        if module.kernels:
            yield []
            yield from _table(module, inspection.results(module))
        yield []
    if any(result.kernel_results for result in inspection.report.inputs):
        shapes = summary.shape_sources(inspection.report)
        yield from paragraph(summary.coverage(inspection.report), "bold", hanging="  ")
        yield from paragraph(shapes and f"{summary.SHAPES}: {shapes}")
    if rows := [row for module in inspection.modules for row in module.kernels]:
        for sentence in _legend(inspection, rows):
            yield from paragraph(sentence, "dim")
    yield from notice_lines(inspection)


def module_heading(path: str, module: ModuleView) -> Iterator[Line]:
    yield from paragraph(f"{path} ({module.name})" if module.name else path, "bold", hanging="  ")
    capacity = f", {module.lds_capacity:,} bytes of LDS" if module.lds_capacity else ""
    stage = "optimized IR" if module.optimized else "front-end IR"
    yield from paragraph(f"{module.target}{capacity}; {stage}; {count(module.kernel_count, 'kernel')}", indent="  ")
    yield from paragraph(module.producer or "unknown producer", indent="  ")


def notice_lines(inspection: Inspection) -> Iterator[Line]:
    for result in inspection.report.inputs:
        if result.gaps:
            yield from paragraph(f"incomplete: {summary.input_problem(result)}", "yellow", hanging="  ")
    for notice in summary.notices(inspection.report):
        yield from paragraph(f"notice: {notice}", "cyan", hanging="  ")


def _table(module: ModuleView, results: dict[str, KernelResult]) -> Iterator[Line]:
    families: dict[str, list[KernelRow]] = {}
    for row in module.kernels:
        families.setdefault(row.name, []).append(row)
    digits = len(str(module.kernels[-1].number))
    longest = max(len(printable(row.name + row.instance)) for row in module.kernels)
    shapes = {symbol: _shape_text(result) for symbol, result in results.items() if result.shape_source}
    shape_width = max(len("checked as"), *map(len, shapes.values())) + 1 if shapes else 0
    header = _COLUMNS + ("checked as".ljust(shape_width + 1) if shapes else "") + "findings"
    figures = {row.number: list(_figures(row, module)) for row in module.kernels}
    for row in module.kernels:
        if shapes:
            figures[row.number].append((f" {shapes.get(row.symbol, '-'):{shape_width}}", ""))
        figures[row.number] += _outcome(row)
    taken = max(len(header), *(sum(len(text) for text, _ in spans) for spans in figures.values()))
    width = max(min(longest, WIDTH - taken - digits - 1), len("kernel"))
    yield [(f"{'#':>{digits}} {'kernel':{width}}{header}", "bold underline")]
    for name, rows in families.items():
        is_apart = any(len(printable(name + row.instance)) > width for row in rows)
        if is_apart:
            yield [(" " * (digits + 1) + clip_start(name, WIDTH - digits - 1), "bold")]
        for row in rows:
            text = printable(row.instance if is_apart else name + row.instance)
            first, *rest = (textwrap.wrap(text, width, subsequent_indent="    ") if is_apart else [text]) or [""]
            yield [(f"{row.number:>{digits}} ", "dim"), (f"{first:{width}}", ""), *figures[row.number]]
            yield from ([(" " * (digits + 1) + line, "")] for line in rest)


def _figures(row: KernelRow, module: ModuleView) -> Iterator[Span]:
    lds = f"{row.lds_bytes:,}" if row.lds_bytes else "" if row.has_dynamic_lds else "-"
    capacity = module.lds_capacity
    share = f"{-(-100 * row.lds_bytes // capacity)}%" if capacity and row.lds_bytes else ""
    yield f"{row.block:>8}", ""
    yield f"{lds + '+' if row.has_dynamic_lds else lds:>10}", ""
    yield f"{share:>5}", "bold red" if capacity and row.lds_bytes > capacity else "dim"
    yield f"{row.barriers or '-':>9}", ""
    into_lds = f" ({row.noalias_into_lds})" if row.noalias_into_lds else ""
    yield f"{str(row.noalias or '-') + into_lds:>8} ", "yellow" if into_lds else ""


def _shape_text(result: KernelResult) -> str:
    more = ",..." if len(result.shapes) > 1 else ""
    return f"{''.join(result.shapes[:1])}{more} {result.shape_source}"


def _outcome(row: KernelRow) -> Iterator[Span]:
    if row.findings is None:
        yield " ?", "dim"
        return
    for severity in SEVERITIES:
        if number := row.findings.get(severity):
            yield f" {number}{severity[0].upper()}", SEVERITY_STYLES[severity]
    if row.undecided or not row.findings:
        yield (" U", "yellow") if row.undecided else (" none", "green")


def _legend(inspection: Inspection, rows: list[KernelRow]) -> Iterator[str]:
    yield "LDS bytes, barriers and noalias are static estimates: they include code that may never run."
    if any(row.instance.startswith(("<.. ", "(.. ")) for row in rows):
        yield "kernel: `..` is followed by the arguments that tell the instances apart; --format json has symbols."
    if summary.shape_sources(inspection.report):
        yield "checked as: the block shape, from a launch, an attribute, the option --block-size or a guess."
    if any(row.has_dynamic_lds for row in rows):
        yield "LDS bytes: + means that the launch adds dynamic LDS."
    if any(row.noalias_into_lds for row in rows):
        yield "noalias: parameters of the kernel and its callees (and those that may point into LDS)."
    if any(row.findings or row.undecided for row in rows):
        is_cached = all(module.findings_from == "cache" for module in inspection.modules)
        title = "findings, from the cache" if is_cached else "findings"
        yield f"{title}: E errors, W warnings, N notes, U something stayed undecided."
    if any(module.findings_from == "none" for module in inspection.modules):
        yield "findings: ? not checked. --check runs the rules on all kernels; a cached `irscan check` counts too."
    elif any(row.findings is None for row in rows):
        yield "findings: ? not checked. `irscan check` says why."
    yield "--kernel NUMBER or --kernel PATTERN analyses one kernel and shows its LDS, barriers and IR."
