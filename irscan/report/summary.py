"""The account that follows the findings: what was checked, and above all what was not."""

from collections import Counter
from dataclasses import dataclass, field

from irscan.core.findings import SEVERITIES, InputResult, Location, Report
from irscan.core.gaps import Gap
from irscan.core.kernels import kernel_counts
from irscan.core.names import short_name
from irscan.core.sources import Sources
from irscan.core.wording import count, one_line, some
from irscan.report.presentation import Presentation

SHAPES = "block shapes"
SHOW_ALL = "--show-all lists them"
VERDICTS = {"cleared": "cleared", "findings": "with findings", "undecided": "undecided", "unchecked": "not checked"}
_SHAPE_SOURCES = {
    "launch": "from launches",
    "attribute": "from attributes",
    "option": "from --block-size",
    "guess": "guessed",
}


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
    """Why an input was not checked in full, and the remedy, without its path in front; empty if it was."""
    if result.status == "ok":
        return ""
    cause = one_line(result.error).removeprefix(f"{result.path}: ")
    if result.status == "error":
        return cause or "could not be checked"
    causes = ". ".join(dict.fromkeys(filter(None, (cause, *map(_gap_text, _united(result.gaps))))))
    skipped = f"{result.kernels_skipped:,} of {count(result.kernels, 'kernel')} not checked"
    if not result.kernels_skipped:
        return causes or "checked in part"
    return f"{skipped}: {causes}" if causes else skipped


def _united(gaps: list[Gap]) -> list[Gap]:
    """Each module of an input, such as each architecture, brings its own."""
    kernels: dict[Gap, list[str]] = {}
    for gap in gaps:
        kernels.setdefault(Gap(gap.kind, gap.cause, gap.remedy), []).extend(gap.kernels)
    return [Gap(gap.kind, gap.cause, gap.remedy, tuple(symbols)) for gap, symbols in kernels.items()]


def _gap_text(gap: Gap) -> str:
    names = some(sorted({f"`{short_name(symbol)}`" for symbol in gap.kernels}))
    text = "; ".join(filter(None, (gap.cause, gap.remedy)))
    return one_line(f"{names}: {text}" if names else text)


def remarks(report: Report, presentation: Presentation) -> list[tuple[str, str]]:
    """What the findings that are shown leave untold, each with a label."""
    told = []
    if len(presentation.shown(report)) < len(report.findings):
        notes = Counter(finding.rule for finding in report.findings if finding.severity == "note")
        told.append(("notes", f"{', '.join(f'{n:,} {rule}' for rule, n in sorted(notes.items()))}; {SHOW_ALL}"))
    questions = open_questions(report)
    if presentation.show_all:
        sources = Sources()
        for each in questions:
            example = f", first at {sources.place(each.example, each.example_input)}" if each.example else ""
            told.append((each.label, f"{each}{example}"))
    else:
        # The line of an incomplete input has named its unchecked kernels already.
        named = {symbol for result in report.inputs for gap in result.gaps for symbol in gap.kernels}
        unchecked = (each for each in questions if each.rule == "*" and not (each.kernels and each.kernels <= named))
        told += [(each.label, str(each)) for each in unchecked]
        if per_rule := _undecided_per_rule(questions):
            told.append(("undecided", f"{per_rule}; {SHOW_ALL}"))
    told += [("notice", notice) for notice in notices(report)]
    return [*told, (SHAPES, shapes)] if (shapes := shape_sources(report)) else told


def full_remarks(report: Report) -> list[str]:
    """For the formats that keep everything."""
    return [f"{label}: {text}" for label, text in remarks(report, Presentation(show_all=True))]


def _undecided_per_rule(questions: list[OpenQuestion]) -> str:
    kernels: dict[str, set[str]] = {}
    for question in sorted(questions, key=lambda each: each.rule):
        if question.rule != "*":
            kernels.setdefault(question.rule, set()).update(question.kernels)
    return ", ".join(f"{rule} in {count(len(found), 'kernel')}" if found else rule for rule, found in kernels.items())


def notices(report: Report) -> list[str]:
    return list(dict.fromkeys(report.notices))


def shape_sources(report: Report) -> str:
    """Such as `5 from launches, 2 guessed`, in kernels; empty if no rule needed a block shape."""
    counts = kernel_counts(report.inputs)["block_shapes"]
    return ", ".join(f"{n:,} {_SHAPE_SOURCES.get(source, f'from {source}')}" for source, n in counts.items() if n)


def tally(report: Report) -> str:
    """Such as `2 errors, 1 note`."""
    found = Counter(finding.severity for finding in report.findings)
    return ", ".join(count(found[severity], severity) for severity in SEVERITIES if found[severity]) or "no findings"


def coverage(report: Report) -> str:
    """Such as `checked 7 of 8 kernels in 2 inputs: 4 cleared, 1 with findings, 2 undecided, 1 not checked`."""
    read = [result for result in report.inputs if result.status != "error"]
    verdicts = kernel_counts(read)["kernels"]
    # A report of `verify`, or a stored one, may count kernels without listing them.
    unlisted = [result for result in read if not result.kernel_results]
    kernels = sum(verdicts.values()) + sum(result.kernels for result in unlisted)
    skipped = verdicts["unchecked"] + sum(result.kernels_skipped for result in unlisted)
    checked = f"{kernels - skipped:,} of " if skipped else ""
    text = f"checked {checked}{count(kernels, 'kernel')} in {count(len(read), 'input')}"
    if any(verdicts.values()):
        text += ": " + ", ".join(f"{verdicts[key]:,} {words}" for key, words in VERDICTS.items() if verdicts[key])
    failed = len(report.inputs) - len(read)
    return f"{text}; {count(failed, 'input')} could not be checked" if failed else text


def headline(report: Report) -> str:
    return f"{tally(report)}; {coverage(report)}"
