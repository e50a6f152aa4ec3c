"""Sums up the modules of each input, and the inputs of a run, in an order that does not depend on timing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report
from irscan.core.merge import merge_findings
from irscan.core.wording import count, some
from irscan.driver.sources import Source
from irscan.driver.tasks import ModuleResult, Staged

KEEP_IR = "compile with `-Xclang -fembed-bitcode=all` to keep the IR, or run `irscan check -p BUILD_DIR`"
NO_DEVICE_CODE = "no device code"


@dataclass
class Outcome:
    """What the workers have returned for one input."""

    source: Source
    staged: dict[int, Staged] = field(default_factory=dict)
    """By step."""
    scanned: dict[tuple[int, int], ModuleResult | IrscanError] = field(default_factory=dict)
    """By step and module."""
    open_tasks: int = 0


def build_report(outcomes: Sequence[Outcome], is_partial: bool) -> Report:
    """`is_partial` says that these are some of a build's inputs, so that finding no device code is no fault."""
    report = Report()
    empty: list[tuple[InputResult, str]] = []
    for outcome in outcomes:
        result = _add_input(report, outcome)
        if result.status == "ok" and not result.targets:
            if reason := _why_empty(outcome):
                empty.append((result, reason))
            else:
                continue
        report.inputs.append(result)
    if is_partial or has_device_code(report):
        for reason in dict.fromkeys(reason for _, reason in empty):
            paths = [result.path for result, own in empty if own == reason]
            report.notices.append(f"Nothing to check in {some(paths)}: {reason}.")
    else:
        for result, reason in empty:
            result.status, result.error = "error", reason
    if unchecked := sum(result.status == "incomplete" and not result.targets for result in report.inputs):
        report.notices.append(f"{count(unchecked, 'file')} with machine code but no IR not checked: {KEEP_IR}.")
    report.findings = merge_findings(report.findings)
    report.notices = list(dict.fromkeys(report.notices))
    return report


def with_views(report: Report, outcomes: Sequence[Outcome]) -> Report:
    """The same report, carrying the views that the workers returned."""
    from irscan.views.model import IllustratedReport

    views = [
        (outcome.source.label, view)
        for outcome in outcomes
        for _, scanned in sorted(outcome.scanned.items())
        if isinstance(scanned, ModuleResult)
        for view in scanned.views or ()
    ]
    return IllustratedReport(**vars(report), views=views)


def has_device_code(report: Report) -> bool:
    return any(result.targets or result.kernels for result in report.inputs)


def _add_input(report: Report, outcome: Outcome) -> InputResult:
    label = outcome.source.label
    total = InputResult(label)
    steps = [staged for _, staged in sorted(outcome.staged.items())]
    errors = [error for staged in steps for error in staged.errors]
    gaps: list[str] = []
    for (step, index), scanned in sorted(outcome.scanned.items()):
        name = outcome.staged[step].modules[index].name
        prefix = f"{name}: " if name else ""
        if isinstance(scanned, IrscanError):
            errors.append(prefix + str(scanned).removeprefix(f"{label}: "))
        elif scanned.report:
            # A cached result carries the path of whichever file first held the module.
            report.findings += (replace(f, input=label, inputs=(label,)) for f in scanned.report.findings)
            report.notices += scanned.report.notices
            for part in scanned.report.inputs:
                _add_module(total, part, scanned.arch)
                if part.status != "ok":
                    (errors if part.status == "error" else gaps).append(part.error and prefix + part.error)
    if without_ir := [name for staged in steps for name in staged.without_ir]:
        parts = f" ({some(named)})" if (named := list(dict.fromkeys(filter(None, without_ir)))) else ""
        message = f"holds machine code but no IR{parts}"
        if not outcome.source.is_named:
            gaps.append(message)
        else:
            (gaps if total.targets else errors).append(f"{message}; {KEEP_IR}")
    total.status = "error" if errors else "incomplete" if gaps else "ok"
    causes = list(dict.fromkeys(filter(None, errors + gaps)))
    total.error = "; ".join(causes[:3] + ([f"and {len(causes) - 3} more"] if len(causes) > 3 else []))
    return total


def _add_module(total: InputResult, part: InputResult, arch: str) -> None:
    total.kernels += part.kernels
    total.kernels_skipped += part.kernels_skipped
    total.producer = total.producer or part.producer
    total.targets = tuple(dict.fromkeys((*total.targets, *(part.targets or (arch or "generic",)))))
    total.optimized |= part.optimized
    total.lds_accesses += part.lds_accesses
    total.lds_accesses_decided += part.lds_accesses_decided
    total.undecided += part.undecided
    total.kernel_results += part.kernel_results


def _why_empty(outcome: Outcome) -> str:
    """Empty for a host file met in a directory, which is not worth a mention."""
    archs = {arch for staged in outcome.staged.values() for arch in staged.other_archs}
    archs |= {each.arch for each in outcome.scanned.values() if isinstance(each, ModuleResult) and not each.report}
    if archs:
        return f"{NO_DEVICE_CODE} for the chosen --arch, only for {', '.join(sorted(archs))}"
    return f"{NO_DEVICE_CODE}, only host code" if outcome.source.is_named else ""
