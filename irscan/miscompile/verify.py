"""Finds out whether a compiler breaks a unit: it optimizes the unit with and without its promises, and compares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding, InputResult, Report
from irscan.core.gaps import Gap
from irscan.inputs.command import CompileCommand
from irscan.miscompile import modules
from irscan.miscompile.diff import diff_builds, join
from irscan.miscompile.job import Job, find_jobs, read_text, write_text
from irscan.miscompile.modules import Builds
from irscan.miscompile.pruning import keep_only
from irscan.miscompile.session import Session, Settings
from irscan.miscompile.strip_noalias import kernels_at_risk, without_noalias
from irscan.scan.module import Scan
from irscan.scan.unit import Unit, analysing

DEFECT_RULES = frozenset(["noalias-lds", "noalias-sync"])

_OPTIMIZED_AT_LINK = Gap(
    "unlinked", "with -fgpu-rdc the link optimizes the kernels again", "verify the command without that flag"
)


@dataclass
class Verified:
    """The verdict on one job, with the files that bisection and reduction go on from."""

    report: Report
    job: Job | None = None
    source: Path | None = None
    """The front-end IR in the compiler's own dialect."""
    builds: Builds | None = None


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
    settings, (source, stripped, front_end, before, after) = session.settings, (session.file() for _ in range(5))
    with session.progress(3, f"Compiling {Path(job.label).name}") as advance:
        advance()
        account, has_noalias = session.call(_prepare, job, source, stripped, front_end, settings, notes)
        if not has_noalias:
            return Verified(Report(inputs=[account]))
        advance()
        session.all([(job.for_analysis, stripped, before), (job.for_analysis, source, after)])
    builds = Builds(before, after, settings.options, front_end, session.cache)
    report = diff_builds(session, builds, job.label)
    (result,) = report.inputs
    result.kernels = account.kernels
    if "-fgpu-rdc" in job.flags and result.status != "error":
        result.gaps.append(_OPTIMIZED_AT_LINK)
        result.status = "incomplete"
    if not job.level:
        report.notices.append(f"{job.label} is compiled without optimization; verify the command of a release build.")
    if notes and result.status != "error":
        (defects,) = session.each([(_defects, front_end, job.label, settings)])
        if isinstance(defects, IrscanError):
            report.notices.append(
                f"{job.label}: defects that this compiler leaves alone were not looked for: {defects}"
            )
        else:
            report.findings += _left_alone(defects, report)
    return Verified(report, job, source, builds)


def _prepare(
    job: Job, source: Path, stripped: Path, front_end: Path, settings: Settings, notes: bool
) -> tuple[InputResult, bool]:
    """The account of the chosen kernels, and whether any of them makes a promise across a barrier.

    Only the user's own build must be the whole unit. The reference, and the IR that gives source lines, are cut down.
    """
    job.front_end(source)
    whole = Unit(read_text(source), settings.options)
    account = modules.account_of(whole, job.label, settings.kernels)
    chosen = [kernel.symbol for kernel in modules.kernels_of(whole, settings.kernels).values()]
    at_risk = kernels_at_risk(whole, chosen)
    if not at_risk:
        return account, False
    write_text(stripped, keep_only(without_noalias(whole), at_risk))
    write_text(part := front_end.with_suffix(".part.ll"), keep_only(whole.module.text, chosen if notes else at_risk))
    job.for_analysis(part, front_end, "-disable-llvm-passes")
    return account, True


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
