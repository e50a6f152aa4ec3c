"""Compiler-style diagnostics for people."""

from collections.abc import Iterator
from itertools import groupby
from typing import TextIO

from irscan.core.findings import SEVERITIES, Finding, Location, Related, Report, Severity
from irscan.core.sources import Sources
from irscan.core.wording import printable, reach
from irscan.report import summary
from irscan.report.presentation import DEFAULT, Presentation
from irscan.report.problems import problems
from irscan.report.styled import SEVERITY_STYLES, Line, write_lines

# A wide terminal; generated code has lines of thousands of characters.
_MAX_EXCERPT_WIDTH = 140
_LABEL_STYLES = {"not checked": "yellow", "undecided": "yellow", "notice": "bold cyan", "notes": "cyan"}
_GUTTER = "blue"
_MARGIN = " " * 8


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    write_lines(_report_lines(report, presentation), stream)


def _report_lines(report: Report, presentation: Presentation) -> Iterator[Line]:
    sources = Sources()
    # In a long log the end is what people see, so the findings that fail the gate come last.
    ordered = sorted(presentation.shown(report), key=lambda f: -SEVERITIES.index(f.severity))
    for _, (first, *alike) in groupby(ordered, key=_change):
        yield from _finding_lines(first, sources)
        for finding in alike:
            if presentation.show_all:
                yield from ([], *_finding_lines(finding, sources))
            else:
                yield _heading(finding, sources)
        yield []
    yield from _summary_lines(report, presentation, sources)


def _change(finding: Finding) -> tuple[object, ...]:
    """One missing barrier makes a race on each array. All but the first of those get a single line."""
    return finding.site._replace(subject=""), finding.severity, finding.remedy, finding.assumptions


def _heading(finding: Finding, sources: Sources) -> Line:
    return [
        (f"{sources.place(finding.location, finding.input) or 'irscan'}: ", "bold"),
        (f"{finding.severity}: ", SEVERITY_STYLES[finding.severity]),
        (finding.message, "bold"),
        (f" [{finding.rule}]", "dim"),
    ]


def _finding_lines(finding: Finding, sources: Sources) -> Iterator[Line]:
    yield _heading(finding, sources)
    yield from _excerpt(finding.location, finding, sources, SEVERITY_STYLES[finding.severity])
    quoted = {finding.location}
    for related in finding.related:
        yield [("  ", ""), *_related_heading(related, finding, sources)]
        if related.location not in quoted:
            quoted.add(related.location)
            yield from _excerpt(related.location, finding, sources, "bold green")
    if finding.path:
        yield _field("path", "from the kernel's entry")
        for number, step in enumerate(finding.path, 1):
            yield [(f"    {number}. ", "dim"), *_related_heading(step, finding, sources)]
            yield from _excerpt(step.location, finding, sources, "")
    if finding.function and finding.function not in finding.message:
        yield _field("function", finding.function)
    for assumption in finding.assumptions:
        yield _field("assumes", assumption)
    if finding.remedy:
        yield _field("remedy", finding.remedy)
    if seen := reach(finding):
        yield _field("seen in", seen)


def _field(label: str, text: str) -> Line:
    return [(f"  {label}: ", "bold"), (text, "")]


def _related_heading(related: Related, finding: Finding, sources: Sources) -> Line:
    where = related.location
    if where.file:
        return [(f"{sources.place(where, finding.input)}: ", "bold"), (related.message, "")]
    return [(f"in {where.function}: " if where.function else "", "bold"), (related.message, "")]


def _excerpt(location: Location, finding: Finding, sources: Sources, caret_style: str) -> Iterator[Line]:
    """The source line, with a caret if it has a style; the IR if there is no source line to trust."""
    source = sources.read(location, finding.input)
    changed = source is not None and source.differs_from(location)
    line = source.line(location.line) if source and not changed else None
    if line is None:
        if location.ir:
            yield [(f"{'IR':>7} | ", _GUTTER), (_window(location.ir.strip(), 0)[0], "")]
        if changed and location is finding.location:
            yield [(f"{_MARGIN}= ", _GUTTER), ("the source file has changed since it was compiled", "dim")]
        return
    text, caret = _window(_shown(line), len(_shown(line[: max(location.column - 1, 0)])))
    yield [(f"{location.line:>7} | ", _GUTTER), (text, "")]
    if caret_style and 0 < location.column <= len(line):
        yield [(f"{_MARGIN}| ", _GUTTER), (" " * _cells(text[:caret]) + "^", caret_style)]


def _shown(source: bytes) -> str:
    return printable(source.decode("utf-8-sig", "replace").expandtabs(4))


def _window(text: str, caret: int) -> tuple[str, int]:
    """The part of an overlong line around the caret, and the caret's place in it."""
    if len(text) <= _MAX_EXCERPT_WIDTH:
        return text, caret
    start = max(0, min(caret - _MAX_EXCERPT_WIDTH // 2, len(text) - _MAX_EXCERPT_WIDTH))
    before = "..." if start else ""
    after = "..." if start + _MAX_EXCERPT_WIDTH < len(text) else ""
    return before + text[start : start + _MAX_EXCERPT_WIDTH] + after, caret - start + len(before)


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _summary_lines(report: Report, presentation: Presentation, sources: Sources) -> Iterator[Line]:
    for label, text in summary.remarks(report, presentation):
        yield [(f"{label}: ", _LABEL_STYLES.get(label, "bold")), (text, "")]
    alike: dict[tuple[Severity, str], list[str]] = {}
    for problem in problems(report, presentation):
        alike.setdefault((problem.severity, problem.text), []).append(sources.place(problem.location, problem.input))
    for (severity, text), places in alike.items():
        first, *others = dict.fromkeys(places)
        yield [(f"{first}: ", "bold"), (f"{severity}: ", SEVERITY_STYLES[severity]), (text, "")]
        if others:
            yield _field("likewise", ", ".join(others))
    yield [(f"irscan: {summary.tally(report)}", _verdict_style(report)), (f"; {summary.coverage(report)}", "")]


def _verdict_style(report: Report) -> str:
    if any(finding.severity != "note" for finding in report.findings):
        return SEVERITY_STYLES[min((finding.severity for finding in report.findings), key=SEVERITIES.index)]
    complete = report.inputs and all(result.status == "ok" and not result.undecided for result in report.inputs)
    return "bold green" if complete else "bold yellow"
