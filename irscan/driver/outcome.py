"""Sums up the modules of each input, and the inputs of a run, in an order that does not depend on timing."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, KernelResult, Report
from irscan.core.gaps import Gap
from irscan.core.kernels import distinct_kernels, processor
from irscan.core.launches import KernelLaunch
from irscan.core.merge import merge_findings
from irscan.core.wording import some
from irscan.driver.sources import Source
from irscan.driver.staging import Staged, StagedCode, StagedModule
from irscan.driver.tasks import HostSurvey, ModuleResult, Readable, Survey

KEEP_IR = "compile with `-Xclang -fembed-bitcode=all` to keep the IR, or run `irscan check -p BUILD_DIR`"
NO_DEVICE_CODE = "no device code"
# An archive can have hundreds of members with one fault each, and an input's problem is shown as one line.
_MAX_CAUSES = 3


@dataclass(eq=False)
class ModuleOutcome:
    """What the workers have returned for one device module."""

    staged: StagedModule
    readable: Readable | None = None
    survey: Survey | None = None
    """None also for an architecture that was not chosen."""
    hosts: list[HostSurvey] = field(default_factory=list)
    """The host code of its own unit."""
    launches: tuple[KernelLaunch, ...] = ()
    links: list[list["ModuleOutcome"]] = field(default_factory=list)
    """For each way to link it, the modules that it draws on."""
    results: list[ModuleResult] = field(default_factory=list)
    """One for each way to link it."""
    called_elsewhere: set[str] = field(default_factory=set)
    error: IrscanError | None = None


@dataclass(eq=False)
class CodeOutcome:
    """What the workers have returned for one code object or assembly file."""

    staged: StagedCode
    report: Report = field(default_factory=Report)
    error: IrscanError | None = None


@dataclass(eq=False)
class Outcome:
    """What the workers have returned for one input."""

    source: Source
    staged: Staged = field(default_factory=Staged)
    modules: list[ModuleOutcome] = field(default_factory=list)
    code: list[CodeOutcome] = field(default_factory=list)
    has_served: bool = False
    """Its host code launches another input's kernels."""
    is_finished: bool = False
    seconds: float = 0.0

    @property
    def has_failed(self) -> bool:
        return bool(self.staged.errors or self.staged.gaps) or any(module.error for module in self.modules)


def build_report(outcomes: Sequence[Outcome], is_partial: bool) -> Report:
    """`is_partial` says that these are some of a build's inputs, so that finding no device code is no fault."""
    report = Report()
    empty: list[tuple[InputResult, str]] = []
    for outcome in outcomes:
        result = _add_input(report, outcome)
        if result.status != "ok" or result.targets:
            report.inputs.append(result)
        elif reason := _why_empty(outcome):
            report.inputs.append(result)
            empty.append((result, reason))
    if is_partial or has_device_code(report):
        for reason in dict.fromkeys(reason for _, reason in empty):
            paths = [result.path for result, own in empty if own == reason]
            report.notices.append(f"Nothing to check in {some(paths)}: {reason}.")
    else:
        for result, reason in empty:
            result.status, result.error = "error", reason
    report.findings = merge_findings(report.findings)
    report.notices = list(dict.fromkeys(report.notices))
    return report


def with_views(report: Report, outcomes: Sequence[Outcome]) -> Report:
    """The same report, carrying the views that the workers returned."""
    from irscan.views.model import IllustratedReport

    views = [
        (outcome.source.label, view)
        for outcome in outcomes
        for module in outcome.modules
        for result in module.results
        for view in result.views or ()
    ]
    return IllustratedReport(**vars(report), views=views)


def has_device_code(report: Report) -> bool:
    return any(result.targets or result.kernels for result in report.inputs)


def without_gaps(result: InputResult, is_settled: Callable[[Gap], bool]) -> InputResult:
    gaps = [gap for gap in result.gaps if not is_settled(gap)]
    is_complete = result.status == "incomplete" and gaps != result.gaps and not (gaps or result.error)
    return replace(result, gaps=gaps, status="ok" if is_complete else result.status)


def _add_input(report: Report, outcome: Outcome) -> InputResult:
    label, staged = outcome.source.label, outcome.staged
    total = InputResult(label, system_folders=staged.system_folders)
    errors, gaps = list(staged.errors), list(staged.gaps)
    report.notices += staged.notices
    pieces: list[ModuleOutcome | CodeOutcome] = [*outcome.modules, *outcome.code]
    for each in pieces:
        if each.error:
            prefix = f"{each.staged.name}: " if each.staged.name else ""
            errors.append(prefix + str(each.error).removeprefix(f"{label}: "))
    for module in outcome.modules:
        for result in module.results:
            _add_findings(report, result.report, label)
            for part in result.report.inputs:
                _add_part(
                    total, replace(part, targets=part.targets or ("generic",), gaps=list(_open_gaps(part, module)))
                )
    for code in outcome.code:
        _add_findings(report, code.report, label)
        for part in code.report.inputs:
            gaps += filter(None, [part.error])
            # A unit without kernels has a code object too.
            if part.kernels:
                lacks_ir = code.staged.name in staged.without_ir
                _add_part(total, _not_cleared(part) if lacks_ir else _beside_ir(part, total))
    if without_ir := _parts_without_ir(outcome):
        named = list(dict.fromkeys(filter(None, without_ir)))
        message = f"holds machine code but no IR{f' ({some(named)})' if named else ''}"
        if staged.has_opaque_code:
            (errors if outcome.source.is_named and not total.targets else gaps).append(f"{message}; {KEEP_IR}")
        else:
            gaps.append(f"{message}, so most rules did not run; {KEEP_IR}, or pass --machine-code-only")
    kernels = distinct_kernels(total.kernel_results)
    total.kernels -= len(total.kernel_results) - len(kernels)
    total.kernels_skipped -= _unchecked(total.kernel_results) - _unchecked(kernels)
    total.kernel_results = _once_each(total.kernel_results)
    total.gaps = list(dict.fromkeys(total.gaps))
    total.status = "error" if errors else "incomplete" if gaps or total.gaps else "ok"
    causes = list(dict.fromkeys(errors + gaps))
    more = [f"and {len(causes) - _MAX_CAUSES} more"] if len(causes) > _MAX_CAUSES else []
    total.error = "; ".join(causes[:_MAX_CAUSES] + more)
    return total


def _once_each(kernels: Sequence[KernelResult]) -> list[KernelResult]:
    """A kernel may have been checked as IR and as machine code, or linked in several ways. It fares as the worst."""
    builds: dict[tuple[str, str], list[KernelResult]] = {}
    for kernel in kernels:
        builds.setdefault((kernel.symbol, kernel.target), []).append(kernel)
    return [worst for results in builds.values() for worst in distinct_kernels(results)]


def _unchecked(kernels: Sequence[KernelResult]) -> int:
    return sum(kernel.verdict == "unchecked" for kernel in kernels)


def _parts_without_ir(outcome: Outcome) -> list[str]:
    """Code objects without a kernel do not count."""
    empty = Counter(
        code.staged.name for code in outcome.code if code.report.inputs and not code.report.inputs[0].kernels
    )
    return list(Counter(outcome.staged.without_ir) - empty)


def _add_findings(report: Report, own: Report, label: str) -> None:
    # A cached result carries the path of whichever file first held the module.
    report.findings += (replace(finding, input=label, inputs=(label,)) for finding in own.findings)
    report.notices += own.notices


def _not_cleared(part: InputResult) -> InputResult:
    """Machine code alone answers the questions of only a few rules."""
    kernels = [
        replace(each, verdict="undecided") if each.verdict == "cleared" else each for each in part.kernel_results
    ]
    return replace(part, kernel_results=kernels)


def _beside_ir(part: InputResult, total: InputResult) -> InputResult:
    """A kernel that was also checked as IR keeps the account of its shapes and place, whichever verdict is worse."""
    known = {(each.symbol, processor(each.target)): each for each in total.kernel_results}
    results = [
        replace(known.get((each.symbol, processor(each.target)), each), verdict=each.verdict)
        for each in part.kernel_results
    ]
    targets = tuple(target for target in part.targets if processor(target) not in map(processor, total.targets))
    return replace(part, kernel_results=results, targets=targets)


def _add_part(total: InputResult, part: InputResult) -> None:
    total.kernels += part.kernels
    total.kernels_skipped += part.kernels_skipped
    total.producer = total.producer or part.producer
    total.targets = tuple(dict.fromkeys((*total.targets, *part.targets)))
    total.optimized |= part.optimized
    total.lds_accesses += part.lds_accesses
    total.lds_accesses_decided += part.lds_accesses_decided
    total.undecided += part.undecided
    total.kernel_results += part.kernel_results
    total.gaps += part.gaps


def _open_gaps(part: InputResult, module: ModuleOutcome) -> Iterator[Gap]:
    """The scan sees one module, and cannot know where that came from or what other units make of it."""
    for gap in part.gaps:
        if gap.kind == "uncalled":
            functions = tuple(symbol for symbol in gap.kernels if symbol not in module.called_elsewhere)
            if functions and not module.staged.is_whole:
                yield replace(gap, kernels=functions)
        else:
            yield gap


def _why_empty(outcome: Outcome) -> str:
    """Empty for host code that was not asked for by name, or that did its part."""
    if archs := outcome.staged.other_archs:
        return f"{NO_DEVICE_CODE} for the chosen --arch, only for {', '.join(sorted(archs))}"
    return f"{NO_DEVICE_CODE}, only host code" if outcome.source.is_named and not outcome.has_served else ""
