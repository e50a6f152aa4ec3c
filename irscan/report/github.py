"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from collections.abc import Iterator
from typing import TextIO

from irscan.core.findings import SEVERITIES, Report, Severity
from irscan.core.sources import Sources, checkout_root, relative_to
from irscan.core.wording import describe, printable
from irscan.report import summary
from irscan.report.styled import encodable

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = {**_DATA_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}


def write(report: Report, stream: TextIO) -> None:
    stream.writelines(encodable(line, stream) + "\n" for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    sources, root = Sources(), checkout_root()
    # GitHub shows only a step's first few annotations of each kind, so what failed the run leads.
    for result, severity, problem in summary.input_problems(report):
        yield _command(severity, [f"{result.path}: {problem}"], title="irscan: not checked")
    for finding in sorted(report.findings, key=lambda f: SEVERITIES.index(f.severity)):
        where = finding.location
        place: dict[str, str | int] = {}
        if where.file:
            path = sources.path_of(where, finding.input)
            place = {"file": relative_to(path, root) or path.as_posix(), "line": where.line, "col": where.column}
        message, *rest = describe(finding, sources)
        # The job's log shows only the message, so it repeats the place.
        lines = [f"{sources.place(where, finding.input)}: {message}", *rest]
        yield _command(finding.severity, lines, **place, title=f"irscan: {finding.rule}")
    yield _command("note", [summary.headline(report), *summary.remarks(report)], title="irscan")


def _command(severity: Severity, lines: list[str], **properties: str | int) -> str:
    settings = ",".join(
        f"{name}={printable(str(value)).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items() if value
    )
    message = "\n".join(map(printable, lines)).translate(_DATA_ESCAPES)
    return f"::{_COMMANDS[severity]} {settings}::{message}"
