"""Turns a `Report` into output. Each format is a module with a function `write`, imported on first use."""

from importlib import import_module
from typing import TextIO

from irscan.core.errors import IrscanError
from irscan.core.findings import Report
from irscan.report.presentation import DEFAULT, Presentation

_MODULES = {
    "text": "irscan.report.text",
    "oneline": "irscan.report.oneline",
    "json": "irscan.report.json_format",
    "sarif": "irscan.report.sarif",
    "github": "irscan.report.github",
    "junit": "irscan.report.junit",
    "html": "irscan.views.html",
}
FORMATS: tuple[str, ...] = tuple(_MODULES)


def render(report: Report, format: str, stream: TextIO, presentation: Presentation = DEFAULT) -> None:
    """Write `report` to `stream` in one of `FORMATS`. Only `text` is ever coloured, and only on a terminal."""
    if format not in _MODULES:
        raise IrscanError(f"unknown format '{format}'; choose from {', '.join(FORMATS)}")
    import_module(_MODULES[format]).write(report, stream, presentation)
