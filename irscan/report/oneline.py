"""One `file:line:column: severity: message [rule]` line for each finding, which every editor can jump to."""

from collections.abc import Iterator
from typing import TextIO

from irscan.core.findings import Location, Report
from irscan.core.sources import Sources
from irscan.core.wording import printable
from irscan.report import summary
from irscan.report.presentation import DEFAULT, Presentation
from irscan.report.problems import problems
from irscan.report.styled import encodable


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    stream.writelines(encodable(printable(line), stream) + "\n" for line in _lines(report, presentation))


def _lines(report: Report, presentation: Presentation) -> Iterator[str]:
    sources = Sources()

    def place(where: Location, input_path: str) -> str:
        # Editors' patterns want both numbers, and count from 1.
        return f"{sources.name(where, input_path)}:{max(where.line, 1)}:{max(where.column, 1)}"

    for finding in presentation.shown(report):
        where = finding.location
        function = "" if where.file or finding.function in finding.message else f"in {finding.function}: "
        yield f"{place(where, finding.input)}: {finding.severity}: {function}{finding.message} [{finding.rule}]"
    for problem in problems(report, presentation):
        yield f"{place(problem.location, problem.input)}: {problem.severity}: {problem.text}"
    for label, text in summary.remarks(report, presentation):
        if label != summary.SHAPES:
            yield f"irscan: {label}: {text}"
