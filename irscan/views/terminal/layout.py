"""Fits text to the width of the views."""

import textwrap
from collections.abc import Iterator

from irscan.core.findings import Location
from irscan.core.sources import Sources
from irscan.core.wording import printable
from irscan.report.styled import Line

WIDTH = 100
KIND_STYLES = {"read": "cyan", "write": "yellow", "update": "magenta"}


def heading(title: str, remark: str = "") -> Iterator[Line]:
    yield []
    yield [(title, "bold underline"), (f"  {remark}" if remark else "", "dim")]


def paragraph(text: str, style: str = "", indent: str = "", hanging: str = "") -> Iterator[Line]:
    lines = textwrap.wrap(
        printable(text), WIDTH, initial_indent=indent, subsequent_indent=indent + hanging, break_on_hyphens=False
    )
    return ([(line, style)] for line in lines)


def clip(text: str, width: int) -> str:
    text = printable(text)
    return text if len(text) <= width else text[: max(width - 3, 0)] + "..."


def clip_start(text: str, width: int) -> str:
    """For names and places, whose end tells the most."""
    text = printable(text)
    return text if len(text) <= width else "..." + text[len(text) - width + 3 :]


def short_place(location: Location) -> str:
    """The file's own name and the line; without line tables, the function."""
    if location.file:
        return f"{location.file.rpartition('/')[2]}:{location.line}"
    return location.function.rpartition("::")[2]


def source_text(location: Location, sources: Sources, path: str) -> str:
    source = sources.compiled(location, path)
    line = source.line(location.line) if source else None
    return " ".join(line.decode("utf-8-sig", "replace").split()) if line else ""
