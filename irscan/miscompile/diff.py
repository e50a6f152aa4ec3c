"""Compares two builds of the same source, kernel by kernel, and sums the verdicts up in a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import InputResult, Report, Undecided
from irscan.core.gaps import Gap
from irscan.core.merge import merge_findings
from irscan.inputs import containers, targets
from irscan.llvm.reader import read_ir
from irscan.miscompile import modules
from irscan.miscompile.kernel_diff import KernelDiff
from irscan.miscompile.modules import Builds
from irscan.miscompile.session import Session, Settings

# Kernels compared in one worker's task. They share their flattening, and one time limit.
_MAX_KERNELS_PER_TASK = 12


def diff_files(session: Session, before: Path, after: Path) -> Report:
    """Each is IR, or a container of it. With several modules, those of one architecture are paired in order."""
    read = session.each([(_unpack, path, session.file(""), session.settings) for path in (before, after)])
    failed = [(path, each) for path, each in zip((before, after), read, strict=True) if isinstance(each, IrscanError)]
    if failed:
        return Report(inputs=[InputResult(str(path), "error", error=str(error)) for path, error in failed])
    old, new = read
    if len(old) == len(new) == 1:
        old = dict(zip(new, old.values(), strict=True))
    reports = []
    for key in old | new:
        label = f"{after}: {key[0]}" if len(old | new) > 1 else str(after)
        if key in old and key in new:
            reports.append(diff_builds(session, Builds(old[key], new[key], session.settings.options), label))
        else:
            lack = f"{after if key in old else before} has no such module; --arch chooses among them"
            reports.append(Report(inputs=[InputResult(label, "error", error=lack)]))
    return join(reports)


def _unpack(path: Path, stem: Path, settings: Settings) -> dict[tuple[str, int], Path]:
    data = containers.read_limited(path, settings.limits)
    contents = containers.unpack(data, settings.limits, settings.archs, path.parent)
    if contents.errors:
        raise IrscanError(contents.errors[0])
    files: dict[tuple[str, int], Path] = {}
    for module in contents.modules:
        text = read_ir(module.data, settings.toolchain)
        if targets.is_chosen(arch := targets.module_arch(text), settings.archs):
            file = files[arch, sum(key[0] == arch for key in files)] = Path(f"{stem}-{len(files)}.ll")
            file.write_bytes(text.encode())
    if not files:
        raise IrscanError("holds machine code but no IR" if contents.without_ir else "holds no device IR to compare")
    return files


def diff_builds(session: Session, builds: Builds, label: str, kernels: Sequence[str] | None = None) -> Report:
    """`kernels` takes the place of the session's own choice. A failure is recorded in the report."""
    try:
        result, names = session.call(modules.plan, builds, label, kernels or session.settings.kernels)
    except IrscanError as error:
        return Report(inputs=[InputResult(label, "error", error=str(error))])
    size = max(1, min(_MAX_KERNELS_PER_TASK, len(names) // (4 * session.settings.jobs)))
    batches = [names[start : start + size] for start in range(0, len(names), size)]
    outcomes = session.each([(modules.diff_kernels, builds, batch) for batch in batches], "Comparing kernels")
    verdicts: dict[str, KernelDiff] = {}
    for batch, outcome in zip(batches, outcomes, strict=True):
        if not isinstance(outcome, IrscanError):
            verdicts.update(zip(batch, outcome, strict=True))
        elif len(batch) == 1:
            verdicts[batch[0]] = KernelDiff(obstacle=str(outcome))
    # One kernel that crashes or hangs its worker must not cost the others of its batch their verdicts.
    again = [name for name in names if name not in verdicts]
    for name, outcome in zip(again, session.each([(modules.diff_kernels, builds, [n]) for n in again]), strict=True):
        verdicts[name] = KernelDiff(obstacle=str(outcome)) if isinstance(outcome, IrscanError) else outcome[0]
    return _summed_up(result, verdicts, builds)


def _summed_up(result: InputResult, verdicts: dict[str, KernelDiff], builds: Builds) -> Report:
    options, findings = builds.options, []
    questions: dict[tuple[str, str], Undecided] = {}
    for name, verdict in verdicts.items():
        findings += [replace(each, input=result.path, inputs=(result.path,)) for each in verdict.findings]
        result.lds_accesses += verdict.lds_accesses
        result.lds_accesses_decided += verdict.lds_accesses_decided
        result.kernels_skipped += bool(verdict.obstacle)
        left_open = [Undecided("*", verdict.obstacle, 1, (name,))] if verdict.obstacle else verdict.undecided
        for question in left_open:
            if known := questions.get(key := (question.rule, question.reason)):
                question = replace(known, count=known.count + question.count, kernels=known.kernels + question.kernels)
            questions[key] = question

    def is_selected(rule: str) -> bool:
        return rule == "*" or (rule not in options.ignore and (options.select is None or rule in options.select))

    result.undecided += [question for question in questions.values() if is_selected(question.rule)]
    result.gaps += (
        Gap("unchecked", question.reason, "leave them out with --kernel", question.kernels)
        for question in result.undecided
        if question.rule == "*"
    )
    open_kernels = tuple(name for name, verdict in verdicts.items() if verdict.is_open and not verdict.obstacle)
    if builds.front_end and open_kernels:
        cause = "LDS accesses under a `__restrict__` could not be followed"
        result.gaps.append(Gap("undecided", cause, "`irscan check` tells whether they are at risk", open_kernels))
    result.status = "incomplete" if result.gaps else "ok"
    return Report(merge_findings(finding for finding in findings if is_selected(finding.rule)), [result])


def join(reports: Sequence[Report]) -> Report:
    return Report(
        merge_findings(finding for report in reports for finding in report.findings),
        [result for report in reports for result in report.inputs],
        list(dict.fromkeys(notice for report in reports for notice in report.notices)),
    )
