"""One `file:line:column: severity: message [rule]` line for each finding, which every editor can jump to."""

from collections.abc import Iterator
from typing import TextIO

from irscan.core.findings import Report
from irscan.core.sources import Sources
from irscan.core.wording import printable
from irscan.report import summary
from irscan.report.styled import encodable


def write(report: Report, stream: TextIO) -> None:
    stream.writelines(encodable(printable(line), stream) + "\n" for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    sources = Sources()
    for finding in report.findings:
        where = finding.location
        file = sources.name(where, finding.input)
        function = "" if where.file or finding.function in finding.message else f"in {finding.function}: "
        # Editors' patterns want both numbers, and count from 1.
        place = f"{file}:{max(where.line, 1)}:{max(where.column, 1)}"
        yield f"{place}: {finding.severity}: {function}{finding.message} [{finding.rule}]"
    for result, severity, problem in summary.input_problems(report):
        yield f"{result.path}:1:1: {severity}: {problem}"
    for remark in summary.remarks(report):
        yield f"irscan: {remark}"
