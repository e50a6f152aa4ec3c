"""The account that follows the findings: what was checked, and above all what was not."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from irscan.core.findings import SEVERITIES, InputResult, Location, Report, Severity
from irscan.core.wording import count, one_line, some

FRONT_END_FLAGS = "--cuda-device-only -emit-llvm -c -gline-tables-only -Xclang -disable-llvm-passes"


@dataclass
class OpenQuestion:
    """The questions of one rule that stayed undecided for one reason, over all inputs."""

    rule: str
    reason: str
    count: int = 0
    kernels: set[str] = field(default_factory=set)
    example: Location | None = None
    example_input: str = ""

    @property
    def label(self) -> str:
        return "not checked" if self.rule == "*" else "undecided"

    def __str__(self) -> str:
        kernels = count(len(self.kernels), "kernel")
        if self.rule == "*":
            return f"{self.reason} ({kernels if self.kernels else count(self.count, 'kernel')})"
        scope = f" in {kernels}" if self.kernels else ""
        return f"{self.rule}: {self.reason} ({count(self.count, 'case')}{scope})"


def open_questions(report: Report) -> list[OpenQuestion]:
    """Whole kernels that no rule saw come first, then the most frequent."""
    questions: dict[tuple[str, str], OpenQuestion] = {}
    for result in report.inputs:
        for item in result.undecided:
            question = questions.setdefault((item.rule, item.reason), OpenQuestion(item.rule, item.reason))
            question.count += item.count
            question.kernels.update(item.kernels)
            if question.example is None and item.location and item.location.file:
                question.example, question.example_input = item.location, result.path
    return sorted(questions.values(), key=lambda q: (q.rule != "*", -q.count, q.rule, q.reason))


def input_problem(result: InputResult) -> str:
    """Why an input was not checked in full, without its path in front; empty if it was."""
    if result.status == "ok":
        return ""
    cause = one_line(result.error).removeprefix(f"{result.path}: ")
    if result.status == "error":
        return cause or "could not be checked"
    skipped = f"{result.kernels_skipped:,} of {count(result.kernels, 'kernel')} not checked"
    return ": ".join(part for part in (skipped if result.kernels_skipped else "", cause) if part) or "checked in part"


def input_problems(report: Report) -> Iterator[tuple[InputResult, Severity, str]]:
    for result in report.inputs:
        if problem := input_problem(result):
            yield result, "error" if result.status == "error" else "warning", problem


def remarks(report: Report) -> list[str]:
    """The open questions and the notices, as lines of prose."""
    return [*(f"{question.label}: {question}" for question in open_questions(report)), *notices(report)]


def notices(report: Report) -> list[str]:
    """The report's own notices, once each, and the one about optimized IR."""
    told = list(dict.fromkeys(report.notices))
    if optimized := [result.path for result in report.inputs if result.optimized]:
        told.append(
            f"{some(optimized)} {'holds' if len(optimized) == 1 else 'hold'} optimized IR, which can hide "
            f"__restrict__ on LDS. Only front-end IR can rule that out: compile with `{FRONT_END_FLAGS}`, "
            "or run `irscan check -p BUILD_DIR`."
        )
    return told


def tally(report: Report) -> str:
    """Such as `2 errors, 1 note`."""
    found = Counter(finding.severity for finding in report.findings)
    return ", ".join(count(found[severity], severity) for severity in SEVERITIES if found[severity]) or "no findings"


def coverage(report: Report) -> str:
    """Such as `checked 7 of 8 kernels in 2 inputs; 96% of LDS accesses decided (48 of 50)`."""
    read = [result for result in report.inputs if result.status != "error"]
    kernels = sum(result.kernels for result in read)
    skipped = sum(result.kernels_skipped for result in read)
    checked = f"{kernels - skipped:,} of " if skipped else ""
    parts = [f"checked {checked}{count(kernels, 'kernel')} in {count(len(read), 'input')}"]
    if failed := len(report.inputs) - len(read):
        parts.append(f"{count(failed, 'input')} could not be checked")
    if accesses := sum(result.lds_accesses for result in read):
        decided = sum(result.lds_accesses_decided for result in read)
        # Rounded down, so that 100% means all of them.
        parts.append(f"{100 * decided // accesses}% of LDS accesses decided ({decided:,} of {accesses:,})")
    return "; ".join(parts)


def headline(report: Report) -> str:
    return f"{tally(report)}; {coverage(report)}"
