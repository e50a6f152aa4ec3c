"""Splits C++ source into tokens, so that comments and strings are never mistaken for code."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

_NEWLINE = r"(?:\r\n|\n|\r)"
_TOKEN = re.compile(
    rf"""
      (?P<comment> //(?:\\{_NEWLINE}|[^\r\n])* | /\*.*?(?:\*/|\Z) )
    | (?P<directive> \#(?:\\{_NEWLINE}|"[^"\r\n]*"|/(?![/*])|[^\r\n/])* )
    | (?P<literal>
          (?:u8|[uUL])?R"(?P<fence>[^\s()\\]{{0,16}})\(.*?(?:\)(?P=fence)"|\Z)
        | "(?:\\{_NEWLINE}|\\.|[^"\\\r\n])*"?
        | '(?:\\.|[^'\\\r\n])*'?
        | [0-9](?:'?[0-9A-Za-z_.])*
      )
    | (?P<word> [A-Za-z_$\x80-\xff][0-9A-Za-z_$\x80-\xff]* )
    | (?P<mark> \.\.\. | -> | :: | << | [<>=!]= | [!-~] )
    """.encode(),
    re.VERBOSE | re.DOTALL,
)
_BOM = b"\xef\xbb\xbf"


class Token(NamedTuple):
    kind: str
    """comment, directive, literal, word or mark."""
    text: str
    start: int
    end: int
    """Offsets in bytes."""
    line: int
    last_line: int


def tokenize(source: bytes) -> Iterator[Token]:
    line_starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]
    for match in _TOKEN.finditer(source, len(_BOM) if source.startswith(_BOM) else 0):
        start, end = match.span()
        first, last = bisect_right(line_starts, start), bisect_right(line_starts, end - 1)
        yield Token(match.lastgroup or "", match[0].decode(errors="replace"), start, end, first, last)
