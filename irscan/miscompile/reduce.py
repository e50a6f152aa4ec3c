"""Shrinks a miscompiled kernel to a small module that the bare compiler still breaks, for a bug report."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding
from irscan.core.names import demangle
from irscan.core.options import ScanOptions
from irscan.core.wording import printable
from irscan.miscompile import modules, pruning
from irscan.miscompile.job import Job, write_text
from irscan.miscompile.modules import Builds
from irscan.miscompile.passes import Culprit, tidied
from irscan.miscompile.session import Session
from irscan.miscompile.waits import unwaited_stores
from irscan.rules.miscompiles import WAIT_DROPPED

# Groups of stores that are tried, at a compile and a comparison each.
_MAX_ATTEMPTS = 48
_GENERATE_CODE = ("-emit-obj", "-disable-llvm-passes")


@dataclass
class _Reducer:
    session: Session
    job: Job
    kernel: str
    rule: str
    text: str = ""
    finding: Finding | None = None

    def attempt(self, candidate: str) -> bool:
        """Takes the candidate if it still shows the fault. One that is not valid IR simply does not."""
        session = self.session
        if candidate == self.text:
            return False
        judge = _lost_waits if self.rule == WAIT_DROPPED.id else _faults
        (outcome,) = session.each([(judge, self.job, candidate, self.kernel, session.settings.options, session.file())])
        if isinstance(outcome, IrscanError):
            return False
        text, findings = outcome
        if finding := next((each for each in findings if each.rule == self.rule), None):
            self.text, self.finding = text, finding
        return finding is not None

    def drop_stores(self) -> None:
        """Tries ever smaller groups. Barriers and fences all stay: without them it would be another fault."""
        attempts, size = 0, len(pruning.plain_stores(self.text))
        with self.session.progress(_MAX_ATTEMPTS, "Reducing") as advance:
            while size := size // 2:
                start = 0
                while (group := pruning.plain_stores(self.text)[start : start + size]) and attempts < _MAX_ATTEMPTS:
                    attempts += 1
                    start += 0 if self.attempt(pruning.without_lines(self.text, group)) else size
                    advance()


def reduce(session: Session, culprit: Culprit, name: str) -> str:
    """The text of the reduced module. `name` is the file that it is meant for."""
    job = culprit.job
    reducer = _Reducer(session, job, culprit.kernel, culprit.findings[0].rule)
    starts = [culprit.input] if culprit.is_machine_pass else [culprit.before, culprit.input]
    if not any(map(reducer.attempt, starts)):
        raise IrscanError("the fault does not show without the command's own flags; `irscan bisect passes` keeps them")
    for simplify in (pruning.without_debug_info, pruning.without_hints, pruning.without_target_attributes):
        reducer.attempt(simplify(reducer.text))
    reducer.drop_stores()
    reducer.attempt(pruning.keep_only(reducer.text, [culprit.kernel]))
    assert reducer.finding
    body = re.sub(r"^source_filename = .*\n|^; Function Attrs: .*\n", "", reducer.text, flags=re.MULTILINE)
    return (
        "".join(f"; {printable(line)}".rstrip() + "\n" for line in _preamble(job, culprit, reducer.finding, name))
        + body
    )


def _bare_flags(job: Job) -> list[str]:
    return ["-cc1", "-triple", job.triple, *(["-target-cpu", job.arch] if job.arch else []), job.level, "-x", "ir"]


def _faults(job: Job, candidate: str, kernel: str, options: ScanOptions, stem: Path) -> tuple[str, list[Finding]]:
    write_text(stem, text := tidied(job, candidate, stem))
    sides = []
    for name, extra in (("before", ["-disable-llvm-passes"]), ("after", [])):
        bitcode, side = stem.with_suffix(f".{name}.bc"), stem.with_suffix(f".{name}.ll")
        job.run(*_bare_flags(job), *extra, "-w", "-emit-llvm-bc", stem, "-o", bitcode)
        job.transcribe(bitcode, side)
        sides.append(side)
    return text, modules.diff_kernels(Builds(sides[0], sides[1], options), [modules.kernel_key(kernel)])[0].findings


def _lost_waits(job: Job, candidate: str, kernel: str, options: ScanOptions, stem: Path) -> tuple[str, list[Finding]]:
    """Reducing keeps every fence, so a store in flight at a barrier stays the compiler's fault."""
    write_text(stem, text := tidied(job, candidate, stem))
    job.run(*_bare_flags(job), "-w", *_GENERATE_CODE, stem, "-o", code_object := stem.with_suffix(".o"))
    findings = unwaited_stores(job, code_object, options).findings
    return text, [replace(each, rule=WAIT_DROPPED.id) for each in findings if each.severity == "error"]


def _preamble(job: Job, culprit: Culprit, finding: Finding, name: str) -> list[str]:
    name = f"./{name}" if name.startswith("-") else name
    compiler = [job.program.name, *_bare_flags(job)]
    if culprit.is_machine_pass:
        story = ["Every barrier here is fenced, but the machine code reaches one with an LDS store in flight:"]
        commands = (
            [*compiler, *_GENERATE_CODE, name, "-o", "code.o"],
            ["irscan", "check", "--machine-code-only", "code.o"],
        )
    else:
        story = _lost_value(finding)
        commands = [*compiler, "-emit-llvm", name, "-o", "optimized.ll"], ["irscan", "diff", name, "optimized.ll"]
    heading = [f"{finding.rule} in {demangle(culprit.kernel)}", f"First broken by: {culprit.name}"]
    return [*heading, "", *story, "", *(f"  {shlex.join(command)}" for command in commands), ""]


def _lost_value(finding: Finding) -> list[str]:
    reader, writer, block = (finding.details[key] for key in ("reader", "writer", "block"))
    shape, place = "x".join(map(str, block)), f"byte {finding.details['offset']} of `{finding.details['array']}`"
    return [
        f"In a block of {shape}, thread {writer['thread']} writes {place} before barrier {writer['phase'] + 1},",
        f"and thread {reader['thread']} reads it after barrier {reader['phase']}. Once optimized, it misses the value:",
    ]
