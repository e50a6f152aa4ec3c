"""Finds the first pass after which a kernel is broken, by having LLVM skip every pass beyond a limit."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding, Report
from irscan.core.names import demangle, short_name
from irscan.core.options import ScanOptions
from irscan.core.wording import count
from irscan.inputs.command import CompileCommand
from irscan.ir.module import Module
from irscan.miscompile import modules
from irscan.miscompile.diff import join
from irscan.miscompile.job import Job, read_text, write_text
from irscan.miscompile.machine_passes import find_machine_pass
from irscan.miscompile.modules import Builds
from irscan.miscompile.pruning import keep_only
from irscan.miscompile.session import Session
from irscan.miscompile.strip_noalias import kernels_at_risk
from irscan.miscompile.verify import Verified, verify_jobs
from irscan.rules.miscompiles import WAIT_DROPPED
from irscan.scan.unit import Unit

_STEP = re.compile(r"^BISECT: running pass \((\d+)\) (.+?) on (.*)$", re.MULTILINE)
_NO_LIMIT = 2**31 - 2
_MACHINE_NOISE = re.compile(r",? debug-location !\d+| ::.*|; .*")
_NOISE = re.compile(r",? ![\w.]+ !\d+| #\d+| +; preds = .*")


@dataclass(frozen=True)
class Culprit:
    """`before` and `after` are the module on either side of the pass, cut down to `kernel`."""

    job: Job
    kernel: str
    number: int
    total: int
    name: str
    unit: str
    """The function, loop or module that the pass ran on."""
    input: str
    before: str
    after: str
    findings: list[Finding]
    is_proven_before: bool = True
    """Whether every LDS access was seen to be intact before the pass."""
    is_machine_pass: bool = False
    """`before` and `after` are then the kernel's machine IR, and `input` is what the code generator was given."""

    @property
    def change(self) -> list[str]:
        """The instructions that the pass removed, with a minus, and added, with a plus."""
        if self.is_machine_pass:
            return list(_edits(self.before.splitlines(), self.after.splitlines(), _MACHINE_NOISE))
        return list(_changed_lines(self.before, self.after))


def blame(
    session: Session, command: CompileCommand, policy: Callable[[Report], Report]
) -> tuple[Report, Culprit | None]:
    """Verifies the command, and follows the first miscompiled kernel that `policy` leaves in the report."""
    reports = []
    for verified in verify_jobs(session, command, notes=False):
        reports.append(report := policy(verified.report))
        if kernels := list(dict.fromkeys(kernel for finding in report.findings for kernel in finding.kernels)):
            own = [finding for finding in report.findings if kernels[0] in finding.kernels]
            if all(finding.rule == WAIT_DROPPED.id for finding in own):
                culprit = session.call(_find_machine_pass, verified, kernels[0], own, session.settings.options)
            else:
                culprit = _find_pass(session, verified, kernels[0])
            blamed = {"pass": culprit.name, "pass_number": culprit.number, "pass_unit": culprit.unit}
            rules = {finding.rule for finding in culprit.findings}
            report.findings = [
                replace(each, details=each.details | blamed)
                if each.rule in rules and kernels[0] in each.kernels
                else each
                for each in report.findings
            ]
            report.notices += _notices(culprit, len(kernels) - 1)
            return join(reports), culprit
    return join(reports), None


def _notices(culprit: Culprit, others: int) -> Iterator[str]:
    yield (
        f"The first pass that breaks {demangle(culprit.kernel)} is {culprit.name}, "
        f"number {culprit.number} of {culprit.total}, run on {short_name(culprit.unit.strip('()'))}."
    )
    if not culprit.is_proven_before:
        yield "Not every access could be followed before that pass, so the cause may lie earlier."
    if others:
        yield f"The command also miscompiles {count(others, 'other kernel')}; --kernel chooses which one to follow."


def _find_pass(session: Session, verified: Verified, kernel: str) -> Culprit:
    job, builds = verified.job, verified.builds
    assert job and builds and verified.source
    source, steps = _isolate(session, verified, kernel)

    def is_broken(limit: int) -> bool:
        return bool(session.call(_judge, job, source, replace(builds, after=session.file()), kernel, limit)[0])

    if is_broken(0):
        raise IrscanError(f"{short_name(kernel)} is broken by a pass that LLVM cannot skip, so no pass can be named")
    with session.progress(len(steps).bit_length(), "Bisecting passes") as advance:
        number = _first_true(0, len(steps), is_broken, advance)
    judged = [(_judge, job, source, replace(builds, after=session.file()), kernel, n) for n in (number - 1, number)]
    printed = [(_print_at, job, source, session.file(), kernel, n) for n in (number - 1, number)]
    (_, is_proven, _), (findings, _, _), before, after = session.all([*judged, *printed])
    name, unit = steps[number - 1]
    return Culprit(job, kernel, number, len(steps), name, unit, read_text(source), before, after, findings, is_proven)


def _find_machine_pass(verified: Verified, kernel: str, findings: list[Finding], options: ScanOptions) -> Culprit:
    job, optimized = verified.job, verified.optimized
    assert job and optimized
    text = read_text(_cut(job, optimized, alone := optimized.with_suffix(".alone.ll"), (kernel,)))
    found = find_machine_pass(job, alone, kernel, findings[0].location, Unit(text, options).target)
    return Culprit(
        job,
        kernel,
        found.number,
        found.total,
        found.name,
        kernel,
        text,
        found.before,
        found.after,
        findings,
        is_machine_pass=True,
    )


def _first_true(low: int, high: int, holds: Callable[[int], bool], advance: Callable[[], None]) -> int:
    """A number for which `holds` is true and one less for which it is not, given that of `high` and `low`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
        advance()
    return high


def _isolate(session: Session, verified: Verified, kernel: str) -> tuple[Path, list[tuple[str, str]]]:
    """The least of the module in which the kernel is still miscompiled, and the passes that run on it."""
    job, builds, whole = verified.job, verified.builds, verified.source
    assert job and builds and builds.front_end and whole
    # With a single caller left, constant propagation can remove the parameter that carries the promise.
    siblings = session.call(_siblings, whole, builds.options, kernel)
    for kernels in (*dict.fromkeys([(kernel,), (kernel, *siblings[:1]), (kernel, *siblings)]), None):
        source = whole if kernels is None else session.call(_cut, job, whole, session.file(), kernels)
        findings, _, log = session.call(_judge, job, source, replace(builds, after=session.file()), kernel, _NO_LIMIT)
        if findings and (steps := [(name, unit) for _, name, unit in _STEP.findall(log)]):
            return source, steps
    raise IrscanError(f"{job.program.name} does not list its passes, or spares the kernel when asked to")


def _siblings(source: Path, options: ScanOptions, kernel: str) -> list[str]:
    """The other kernels that share a promising function with this one."""
    return [each for each in kernels_at_risk(Unit(read_text(source), options), [kernel]) if each != kernel]


def _cut(job: Job, source: Path, output: Path, kernels: tuple[str, ...]) -> Path:
    write_text(output, tidied(job, keep_only(read_text(source), kernels), output))
    return output


def _judge(job: Job, source: Path, builds: Builds, kernel: str, limit: int) -> tuple[list[Finding], bool, str]:
    """The kernel's faults after `limit` passes, whether all was decided, and the compiler's list of passes."""
    log = job.for_analysis(source, builds.after, "-mllvm", f"-opt-bisect-limit={limit}")
    (verdict,) = modules.diff_kernels(builds, [modules.kernel_key(kernel)])
    builds.after.unlink()
    return verdict.findings, not verdict.obstacle and verdict.lds_accesses_decided == verdict.lds_accesses, log


def _print_at(job: Job, source: Path, output: Path, kernel: str, limit: int) -> str:
    job.optimize(source, output, "-mllvm", f"-opt-bisect-limit={limit}")
    return tidied(job, keep_only(read_text(output), [kernel]), output)


def tidied(job: Job, text: str, scratch: Path) -> str:
    """The module as the compiler prints it, which leaves out the types and metadata that nothing uses."""
    draft, clean = scratch.with_suffix(".draft.ll"), scratch.with_suffix(".clean.ll")
    write_text(draft, text)
    job.run("-cc1", "-triple", job.triple, "-w", "-emit-llvm", "-disable-llvm-passes", "-x", "ir", draft, "-o", clean)
    return re.sub(r"^; ModuleID = .*\n", "", read_text(clean), count=1)


def _changed_lines(before: str, after: str) -> Iterator[str]:
    old, new = Module(before).functions, Module(after).functions
    for name in old | new:
        a, b = (side[name].lines[1:] if name in side else [] for side in (old, new))
        if edits := list(_edits(a, b, _NOISE)):
            yield f"@@ {short_name(name)}"
            yield from edits


def _edits(before: list[str], after: list[str], noise: re.Pattern[str]) -> Iterator[str]:
    a, b = ([noise.sub("", line) for line in side] for side in (before, after))
    # Removing one value renumbers all that follow, which is no change worth showing.
    x, y = ([re.sub(r"%\d+|^\d+:", "%", line) for line in side] for side in (a, b))
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, x, y, False).get_opcodes():
        if kind != "equal":
            yield from (f"-{line}" for line in a[start:end] if line)
            yield from (f"+{line}" for line in b[new_start:new_end] if line)
