"""Finds out whether a compiler breaks a unit.

It optimizes the unit with and without its promises and compares, then looks for lost waits in the machine code.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding, InputResult, Report
from irscan.core.gaps import Gap
from irscan.core.options import ScanOptions
from irscan.inputs.command import CompileCommand
from irscan.miscompile import modules
from irscan.miscompile.diff import diff_builds, join
from irscan.miscompile.job import Job, find_jobs, read_text, write_text
from irscan.miscompile.modules import Builds
from irscan.miscompile.pruning import keep_only
from irscan.miscompile.session import Session, Settings
from irscan.miscompile.strip_noalias import kernels_at_risk, without_noalias
from irscan.miscompile.waits import dropped_waits
from irscan.rules.miscompiles import WAIT_DROPPED
from irscan.scan.module import Scan
from irscan.scan.unit import Unit, analysing

DEFECT_RULES = frozenset(["noalias-lds", "noalias-sync"])

_OPTIMIZED_AT_LINK = Gap(
    "unlinked",
    "with -fgpu-rdc the link optimizes the kernels again and makes their machine code",
    "verify the command without that flag",
)


@dataclass
class Verified:
    """The verdict on one job, with the files that bisection and reduction go on from."""

    report: Report
    job: Job | None = None
    source: Path | None = None
    """The front-end IR in the compiler's own dialect."""
    builds: Builds | None = None
    optimized: Path | None = None
    """The kernels that went to the code generator, in that dialect too."""


@dataclass(frozen=True)
class _Plan:
    """Which of the chosen kernels a compiler could break."""

    account: InputResult
    at_risk: list[str]
    """By acting on a promise."""
    waiting: list[str]
    """By losing a wait."""


def verify(session: Session, command: CompileCommand, *, notes: bool = True) -> Report:
    return join([verified.report for verified in verify_jobs(session, command, notes=notes)])


def verify_jobs(session: Session, command: CompileCommand, *, notes: bool) -> Iterator[Verified]:
    """`notes` asks for the defects that the compiler leaves alone. Raises IrscanError if the command is unusable."""
    for job in session.call(find_jobs, command, session.settings.archs):
        try:
            yield _verify_job(session, job, notes)
        except IrscanError as error:
            session.show_failure(error)
            yield Verified(Report(inputs=[InputResult(job.label, "error", error=str(error))]))


def _verify_job(session: Session, job: Job, notes: bool) -> Verified:
    settings = session.settings
    source, stripped, front_end, optimized, before, after = (session.file() for _ in range(6))
    with session.progress(3, f"Compiling {Path(job.label).name}") as advance:
        advance()
        plan = session.call(_prepare, job, source, stripped, front_end, settings, notes)
        if not (plan.at_risk or plan.waiting):
            return Verified(Report(inputs=[plan.account]))
        advance()
        reference = [(job.for_analysis, stripped, before)] if plan.at_risk else []
        session.all([(_optimize, job, source, optimized, after, plan), *reference])
    verified = Verified(Report(inputs=[plan.account]), job, source, optimized=optimized)
    if plan.at_risk:
        verified.builds = Builds(before, after, settings.options, front_end, session.cache)
        verified.report = _compare(session, job, verified.builds, notes)
    (result,) = verified.report.inputs
    if result.status == "error":
        return verified
    result.kernels = plan.account.kernels
    if plan.waiting:
        _add_waits(verified.report, session.each([(dropped_waits, job, source, optimized, settings.options)])[0], notes)
    if "-fgpu-rdc" in job.flags:
        result.gaps.append(_OPTIMIZED_AT_LINK)
    result.status = "incomplete" if result.gaps else "ok"
    return verified


def _prepare(job: Job, source: Path, stripped: Path, front_end: Path, settings: Settings, notes: bool) -> _Plan:
    """Only the user's own build must be the whole unit. The reference, and the IR that gives lines, are cut down."""
    job.front_end(source)
    options = settings.options
    whole = Unit(read_text(source), options)
    chosen = modules.kernels_of(whole, settings.kernels).values()
    symbols = [kernel.symbol for kernel in chosen]
    at_risk, waiting = kernels_at_risk(whole, symbols), []
    if whole.target.family == "amdgpu" and _is_selected(WAIT_DROPPED.id, options):
        waiting = [kernel.symbol for kernel in chosen if whole.call_graph.may_wait(kernel)]
    if at_risk:
        write_text(stripped, keep_only(without_noalias(whole), at_risk))
        part = front_end.with_suffix(".part.ll")
        write_text(part, keep_only(whole.module.text, symbols if notes else at_risk))
        job.for_analysis(part, front_end, "-disable-llvm-passes")
    return _Plan(modules.account_of(whole, job.label, settings.kernels), at_risk, waiting)


def _is_selected(rule: str, options: ScanOptions) -> bool:
    return rule not in options.ignore and (options.select is None or rule in options.select)


def _optimize(job: Job, source: Path, optimized: Path, after: Path, plan: _Plan) -> None:
    job.optimize(source, optimized)
    whole = read_text(optimized)
    if plan.at_risk:
        write_text(optimized, keep_only(whole, plan.at_risk))
        job.for_analysis(optimized, after, "-disable-llvm-passes")
    if plan.waiting:
        write_text(optimized, keep_only(whole, plan.waiting))


def _compare(session: Session, job: Job, builds: Builds, notes: bool) -> Report:
    report = diff_builds(session, builds, job.label)
    if not job.level:
        report.notices.append(f"{job.label} is compiled without optimization; verify the command of a release build.")
    if notes and report.inputs[0].status != "error":
        (defects,) = session.each([(_defects, builds.front_end, job.label, session.settings)])
        if isinstance(defects, IrscanError):
            unseen = "defects that this compiler leaves alone were not looked for"
            report.notices.append(f"{job.label}: {unseen}: {defects}")
        else:
            report.findings += _left_alone(defects, report)
    return report


def _add_waits(report: Report, waits: Report | IrscanError, notes: bool) -> None:
    (result,) = report.inputs
    if isinstance(waits, IrscanError):
        cause, remedy = f"the machine code was not checked: {waits}", f"`--ignore {WAIT_DROPPED.id}` ends at the IR"
        result.gaps.append(Gap("unchecked", cause, remedy, rule=WAIT_DROPPED.id))
        return
    report.findings += (finding for finding in waits.findings if notes or finding.severity != "note")
    result.undecided += waits.inputs[0].undecided
    result.gaps += waits.inputs[0].gaps


def _defects(front_end: Path, label: str, settings: Settings) -> list[Finding]:
    """What `irscan check` has against the promises of the chosen kernels."""
    select = settings.options.select
    if not (rules := (DEFECT_RULES if select is None else DEFECT_RULES & select) - settings.options.ignore):
        return []
    unit = modules.load(front_end, replace(settings.options, select=rules))
    with analysing():
        return [finding for finding in Scan(unit, label).run().findings if finding.severity != "note"]


def _left_alone(defects: list[Finding], report: Report) -> Iterator[Finding]:
    broken = {kernel for finding in report.findings for kernel in finding.kernels}
    unsure = {kernel for question in report.inputs[0].undecided for kernel in question.kernels}
    for defect in defects:
        if kernels := tuple(kernel for kernel in defect.kernels if kernel not in broken):
            verdict = "leaves it alone" if unsure.isdisjoint(kernels) else "was not seen to exploit it"
            scope = " in these kernels" if len(kernels) < len(defect.kernels) else ""
            message = f"{defect.message}; this compiler {verdict}{scope}, but another may not"
            yield replace(defect, severity="note", message=message, kernels=kernels)
