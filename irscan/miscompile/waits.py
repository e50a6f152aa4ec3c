"""Looks at a build's machine code, and tells a wait that the compiler lost from one that the source lacks."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from irscan.core.findings import Finding, InputResult, Report
from irscan.core.merge import merge_findings
from irscan.core.options import ScanOptions
from irscan.miscompile.job import Job, read_text, write_text
from irscan.miscompile.pruning import keep_only
from irscan.rules.barrier_unfenced import ID as UNFENCED
from irscan.rules.miscompiles import WAIT_DROPPED
from irscan.scan.machine_code import scan_machine_code
from irscan.scan.module import scan_module

# A compiler must be right for every launch, so any shape of several waves serves where the kernel states none.
_ANY_SHAPE = ("*", (256, 1, 1))
_REMEDY = (
    "write the wait out before this barrier, as with `__builtin_amdgcn_s_waitcnt`, and report the compiler's fault"
)


def unwaited_stores(job: Job, code_object: Path, options: ScanOptions) -> Report:
    """The barriers at which the machine code leaves an LDS store in flight, whoever is at fault."""
    code = code_object.read_bytes()
    report = scan_machine_code(code, job.label, _asking_for_unfenced(options), job.program)
    if any(finding.severity != "error" for finding in report.findings):
        shaped = scan_machine_code(code, job.label, _with_shape(options), job.program)
        report.findings = merge_findings([*report.findings, *shaped.findings])
    return report


def dropped_waits(job: Job, source: Path, optimized: Path, options: ScanOptions) -> Report:
    """`source` and `optimized` are in the compiler's own dialect. The account has the open questions and the gaps."""
    job.generate_code(optimized, code_object := optimized.with_suffix(".o"))
    report = unwaited_stores(job, code_object, options)
    (account,) = report.inputs
    account.undecided = [
        replace(question, rule=WAIT_DROPPED.id) if question.rule == UNFENCED else question
        for question in account.undecided
    ]
    if report.findings:
        suspects = {kernel for finding in report.findings for kernel in finding.kernels}
        in_source = _check_source(job, source, suspects, options)
        report.findings = [each for finding in report.findings for each in _attributed(finding, in_source)]
    return report


def _asking_for_unfenced(options: ScanOptions) -> ScanOptions:
    return replace(options, select=frozenset([UNFENCED]), ignore=frozenset())


def _with_shape(options: ScanOptions) -> ScanOptions:
    return replace(_asking_for_unfenced(options), block_sizes=(*options.block_sizes, _ANY_SHAPE))


def _check_source(job: Job, source: Path, kernels: Collection[str], options: ScanOptions) -> Report:
    part, readable = source.with_suffix(".suspects.ll"), source.with_suffix(".readable.ll")
    write_text(part, keep_only(read_text(source), kernels))
    job.for_analysis(part, readable, "-disable-llvm-passes")
    return scan_module(read_text(readable), job.label, _with_shape(options))


def _attributed(finding: Finding, in_source: Report) -> Iterator[Finding]:
    """One finding for the kernels whose source is at fault, and one for those in which the compiler is."""
    faulty = {kernel for each in in_source.findings if each.severity == "error" for kernel in each.kernels}
    if lacking := tuple(kernel for kernel in finding.kernels if kernel in faulty):
        message = f"{finding.message}; the source lacks the wait, so the compiler is not at fault"
        yield replace(finding, severity="note", message=message, remedy="run `irscan check`", kernels=lacking)
    if lost := tuple(kernel for kernel in finding.kernels if kernel not in faulty):
        doubts = () if _is_decided(in_source.inputs[0], lost) else ("the source waits for the store",)
        yield replace(
            finding,
            rule=WAIT_DROPPED.id,
            severity="warning" if doubts else finding.severity,
            message=f"the compiler has lost the wait that the source asks for: {finding.message}",
            remedy=_REMEDY,
            assumptions=(*finding.assumptions, *doubts),
            kernels=lost,
        )


def _is_decided(account: InputResult, kernels: Collection[str]) -> bool:
    """Whether the source of at least one of the kernels was cleared."""
    unsure = {kernel for question in account.undecided for kernel in question.kernels}
    return not unsure.issuperset(kernels)
