"""Removes the `__restrict__` that a finding blames, or says why it will not."""

import difflib
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from irscan.core.errors import IrscanError
from irscan.core.findings import Finding, InputResult
from irscan.core.sources import (
    Source,
    Sources,
    absolute,
    checkout_of,
    checkout_root,
    is_system_header,
    relative_name,
    relative_to,
)
from irscan.project.files import replace_file
from irscan.project.signature import CannotFix, find_restrict, is_plain_c
from irscan.project.tokens import Token, tokenize

NOALIAS_RULES = ("noalias-lds", "noalias-sync")
ADVISORY_RULE = "restrict-on-lds"
_BLANKS = (b" ", b"\t")


@dataclass(frozen=True)
class Edit:
    """Deletes the bytes from `start` up to `end`."""

    finding: Finding
    path: Path
    line: int
    start: int
    end: int

    def __str__(self) -> str:
        name = self.finding.details.get("parameter")
        parameter = f"'{name}'" if name else "a parameter"
        return f"{relative_name(self.path)}:{self.line}: __restrict__ on {parameter} of {self.finding.function}"


@dataclass(frozen=True)
class Refusal:
    finding: Finding
    place: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: cannot fix {self.finding.function}: {self.reason}"


@dataclass
class FixPlan:
    edits: list[Edit] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    originals: dict[Path, bytes] = field(default_factory=dict)
    """Each edited file as it was when the plan was made."""


def plan_fixes(findings: Iterable[Finding], inputs: Iterable[InputResult] = ()) -> FixPlan:
    """Touches no file. A harmless restrict is left alone unless the project has raised its rule above a note.

    `inputs` tell which folders the build treats as another project's.
    """
    system_folders = {result.path: result.system_folders for result in inputs}
    plan, sources = FixPlan(), Sources()
    tokens: dict[Path, list[Token]] = {}
    for finding in filter(_calls_for_fix, findings):
        try:
            source = _compiled_source(finding, sources)
            path = source.path.resolve()  # One file may be reached by several links.
            _require_own(path, finding, system_folders.get(finding.input, ()))
            if path not in tokens:
                tokens[path] = [token for token in tokenize(source.data) if token.kind != "comment"]
            keywords = find_restrict(tokens[path], finding, plain_c=is_plain_c(path))
        except CannotFix as reason:
            plan.refusals.append(Refusal(finding, sources.place(finding.location, finding.input), str(reason)))
            continue
        plan.originals[path] = source.data
        plan.edits += [Edit(finding, path, keyword.line, *_span(source.data, keyword)) for keyword in keywords]
    return plan


def apply_fixes(plan: FixPlan) -> None:
    """Edit every file that can be, each as a whole or not at all, then raise IrscanError for those that could not."""
    failures = []
    for path, original in plan.originals.items():
        try:
            if path.read_bytes() != original:
                raise IrscanError(f"{path}: not fixed: it changed during the scan")
            replace_file(path, _edited(plan, path))
        except OSError as error:
            failures.append(f"{path}: cannot read: {error.strerror}")
        except IrscanError as error:
            failures.append(str(error))
    if failures:
        raise IrscanError("; ".join(failures))


def unified_diff(plan: FixPlan) -> str:
    """A patch for `git apply` or `patch -p1`. Encode it as UTF-8 with `surrogateescape` to get the files' own bytes."""
    return "".join(line for path in sorted(plan.originals) for line in _diff_lines(plan, path))


def _calls_for_fix(finding: Finding) -> bool:
    return finding.rule in NOALIAS_RULES or (finding.rule == ADVISORY_RULE and finding.severity != "note")


def _compiled_source(finding: Finding, sources: Sources) -> Source:
    """The finding's source file, provided that it is still what the compiler read."""
    if not finding.location.file or not finding.location.line:
        raise CannotFix("the IR has no source lines; compile with -g or -gline-tables-only")
    source = sources.read(finding.location, finding.input)
    if source is None:
        raise CannotFix("the source file cannot be read")
    if reason := source.staleness(finding.location, finding.input):
        raise CannotFix(f"{reason}; compile it again")
    return source


def _require_own(path: Path, finding: Finding, system_folders: Iterable[str]) -> None:
    """The project is the checkout that irscan runs in, and the one that holds the input."""
    if is_system_header(path.as_posix()) or any(relative_to(path, Path(folder)) for folder in system_folders):
        raise CannotFix("it is in a system header; report it to that library")
    here, beside_input = checkout_root(), absolute(finding.input).parent
    roots = [here]
    if not here.is_relative_to(beside_input):
        roots.append(checkout_of(beside_input) or beside_input)
    if not any(path.is_relative_to(root.resolve()) for root in roots):
        raise CannotFix(f"the file is outside the project, {here}; run irscan from a folder that holds it")


def _span(data: bytes, keyword: Token) -> tuple[int, int]:
    """The keyword and the one blank that set it apart."""
    before, after = data[keyword.start - 1 : keyword.start], data[keyword.end : keyword.end + 1]
    if after in _BLANKS:
        return keyword.start, keyword.end + 1
    return keyword.start - (before in _BLANKS), keyword.end


def _edited(plan: FixPlan, path: Path) -> bytes:
    original, kept, position = plan.originals[path], [], 0
    for start, end in sorted((edit.start, edit.end) for edit in plan.edits if edit.path == path):
        kept.append(original[position:start])
        position = max(position, end)
    return b"".join([*kept, original[position:]])


def _diff_lines(plan: FixPlan, path: Path) -> Iterator[str]:
    def lines(data: bytes) -> list[str]:
        return [line.decode(errors="surrogateescape") for line in io.BytesIO(data)]

    name = relative_name(path).lstrip("/")
    name += "\t" if " " in name else ""  # The tab tells patch where the name ends.
    for line in difflib.unified_diff(lines(plan.originals[path]), lines(_edited(plan, path)), f"a/{name}", f"b/{name}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
