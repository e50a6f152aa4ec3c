"""Workflow commands, which GitHub Actions shows as annotations on a pull request."""

from collections.abc import Iterator
from typing import TextIO

from irscan.core.findings import SEVERITIES, Location, Report, Severity
from irscan.core.sources import Sources, checkout_root, relative_to
from irscan.core.wording import describe, printable
from irscan.report import summary
from irscan.report.presentation import DEFAULT, Presentation
from irscan.report.problems import problems
from irscan.report.styled import encodable

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = {**_DATA_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}


def write(report: Report, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    stream.writelines(encodable(line, stream) + "\n" for line in _lines(report, presentation))


def _lines(report: Report, presentation: Presentation) -> Iterator[str]:
    sources, root = Sources(), checkout_root()

    def annotation(severity: Severity, where: Location, input_path: str, lines: list[str], title: str) -> str:
        place: dict[str, str | int] = {}
        if where.file:
            path = sources.path_of(where, input_path)
            place = {"file": relative_to(path, root) or path.as_posix(), "line": where.line, "col": where.column}
        # The job's log shows only the message, so it repeats the place.
        first = f"{sources.place(where, input_path)}: {lines[0]}"
        return _command(severity, [first, *lines[1:]], **place, title=f"irscan: {title}")

    # GitHub shows only a step's first few annotations of each kind, so what failed the run leads.
    for problem in problems(report, presentation):
        yield annotation(problem.severity, problem.location, problem.input, [problem.text], "not checked")
    for finding in sorted(presentation.shown(report), key=lambda f: SEVERITIES.index(f.severity)):
        yield annotation(finding.severity, finding.location, finding.input, describe(finding, sources), finding.rule)
    remarks = (f"{label}: {text}" for label, text in summary.remarks(report, presentation))
    yield _command("note", [summary.headline(report), *remarks], title="irscan")


def _command(severity: Severity, lines: list[str], **properties: str | int) -> str:
    settings = ",".join(
        f"{name}={printable(str(value)).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items() if value
    )
    message = "\n".join(map(printable, lines)).translate(_DATA_ESCAPES)
    return f"::{_COMMANDS[severity]} {settings}::{message}"
