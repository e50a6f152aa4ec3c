"""What can fail a run beside its findings: inputs that were not checked in full, and kernels that must be cleared."""

from collections.abc import Iterator
from dataclasses import dataclass

from irscan.core.findings import KernelResult, Location, Report, Severity
from irscan.core.kernels import uncleared_kernels
from irscan.core.names import short_name
from irscan.report.presentation import Presentation
from irscan.report.summary import input_problem


@dataclass(frozen=True)
class Problem:
    input: str
    severity: Severity
    text: str
    location: Location = Location()  # noqa: RUF009 (it is frozen)


def problems(report: Report, presentation: Presentation) -> Iterator[Problem]:
    for result in report.inputs:
        if text := input_problem(result):
            is_allowed = result.status == "incomplete" and presentation.allow_incomplete
            yield Problem(result.path, "warning" if is_allowed else "error", text)
    yield from uncleared_problems(report, presentation)


def uncleared_problems(report: Report, presentation: Presentation) -> Iterator[Problem]:
    """One for all the instances of a kernel in an input."""
    if not presentation.require_cleared:
        return
    for result in report.inputs:
        families: dict[str, list[KernelResult]] = {}
        for kernel in uncleared_kernels(result):
            families.setdefault(short_name(kernel.symbol), []).append(kernel)
        for name, kernels in sorted(families.items()):
            symbols = {kernel.symbol for kernel in kernels}
            questions = (each for each in result.undecided if not symbols.isdisjoint(each.kernels))
            reasons = dict.fromkeys(q.reason if q.rule == "*" else f"{q.rule}: {q.reason}" for q in questions)
            instances = f" ({len(symbols):,} instances)" if len(symbols) > 1 else ""
            text = f"kernel `{name}`{instances} is not cleared, and no baseline lists it: {'; '.join(reasons)}"
            yield Problem(result.path, "error", f"{text} [require-cleared]", kernels[0].location or Location())
