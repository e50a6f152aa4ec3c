"""Styled lines, written through rich on a terminal and as plain text elsewhere."""

from collections.abc import Iterable
from typing import TextIO

from irscan.core.wording import printable

Span = tuple[str, str]
"""Text and its rich style. The text is never read as markup."""
Line = list[Span]

SEVERITY_STYLES = {"error": "bold red", "warning": "bold magenta", "note": "bold cyan"}


def write_lines(lines: Iterable[Line], stream: TextIO) -> None:
    cleaned = ([(encodable(printable(text), stream), style) for text, style in line] for line in lines)
    if not stream.isatty():
        stream.writelines("".join(text for text, _ in line).rstrip() + "\n" for line in cleaned)
        return
    # Importing rich takes a good part of a small scan's time, so piped runs never do.
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream, soft_wrap=True)
    for line in cleaned:
        console.print(Text.assemble(*line))


def encodable(text: str, stream: TextIO) -> str:
    """`text` with escapes for whatever the stream's encoding lacks."""
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
