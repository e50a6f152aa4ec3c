"""The fingerprint by which GitHub code scanning follows an alert from one commit to the next.

It must equal what the `upload-sarif` action computes, which warns of any other value: a polynomial hash of the first
hundred characters from the start of the line, blanks aside, and the number of lines so far that begin alike.
"""

from functools import reduce
from itertools import accumulate

from irscan.core.sources import Source

_WINDOW_BYTES = 2 * 100
_END_OF_FILE = b"\xff\xff"
_BASE = 37


class LineHashes:
    def __init__(self, source: Source) -> None:
        lines = [_code_units(line) for line in source.lines]
        text = b"".join(lines) + _END_OF_FILE + bytes(_WINDOW_BYTES)
        self._windows = [text[start : start + _WINDOW_BYTES] for start in accumulate(map(len, lines), initial=0)]

    def of(self, line: int) -> str:
        window = self._windows[line - 1]
        units = (int.from_bytes(window[index : index + 2], "big") for index in range(0, _WINDOW_BYTES, 2))
        value = reduce(lambda total, unit: (total * _BASE + unit) % 2**64, units, 0)
        return f"{value:x}:{self._windows[:line].count(window)}"


def _code_units(line: bytes) -> bytes:
    text = line.rstrip(b"\r\n")
    ending = b"" if text == line else b"\n"
    return (text.translate(None, b" \t") + ending).decode(errors="replace").encode("utf-16-be")
