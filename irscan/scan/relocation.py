"""Moves a stored verdict to the positions that its code has now."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

from irscan.core.findings import Location
from irscan.core.serialization import decode, encode
from irscan.scan.debug_reads import Moves

_LOCATION_KEYS = {each.name for each in fields(Location)}
_POSITION_IN_WORDS = re.compile(r"\b(?:lines?|columns?) \d|\w:\d")


class StaleError(Exception):
    """The verdict cannot be shown to be what a new analysis would give."""


class Relocation:
    """`excerpts`, `launches` and `target` pair what was with what is."""

    def __init__(
        self, moves: Moves, excerpts: Mapping[str, str], launches: Mapping[Location, Location], target: tuple[str, str]
    ) -> None:
        self._moves = moves
        self._excerpts = excerpts
        self._launches = launches
        self._target = target
        self._lines = {(file, line): new[0] for (file, line, _), new in moves.positions.items()}
        pairs = [(old[1:], new) for old, new in moves.positions.items()]
        pairs += [((old.line, old.column), (new.line, new.column)) for old, new in launches.items()]
        self._changed_numbers = {str(a) for old, new in pairs for a, b in zip(old, new, strict=True) if a != b}
        if self._changed_numbers and not _keeps_order(moves):
            raise StaleError

    def applied(self, data: Any) -> Any:
        """`data` is any part of an encoded verdict."""
        if isinstance(data, str):
            return self._words(data)
        if isinstance(data, list | tuple):
            return [self.applied(each) for each in data]
        if not isinstance(data, dict):
            return data
        if data.keys() == _LOCATION_KEYS:
            return encode(self._location(decode(Location, data)))
        return {key: self._member(key, value, data) for key, value in data.items()}

    def _member(self, key: str, value: Any, record: dict[str, Any]) -> Any:
        if key == "line" and "file" in record:
            return self._line(record["file"], value)
        is_position = isinstance(value, int) and key.endswith(("line", "column"))
        if is_position and str(value) in self._changed_numbers:
            raise StaleError
        return value if key == "file" else self.applied(value)

    def _location(self, old: Location) -> Location:
        if old in self._launches:
            return self._launches[old]
        try:
            line, column = self._moves.positions[old.file, old.line, old.column] if old.line else (0, old.column)
            excerpt = old.ir and self._excerpts[old.ir]
            checksum = old.checksum and self._moves.checksums[old.checksum]
        except KeyError:
            raise StaleError from None
        function_line = self._line(old.file, old.function_line)
        return replace(old, line=line, column=column, ir=excerpt, function_line=function_line, checksum=checksum)

    def _line(self, file: str | None, line: int) -> int:
        if line and self._changed_numbers and (file, line) not in self._lines:
            raise StaleError
        return self._lines.get((file, line), line)

    def _words(self, text: str) -> str:
        """Words are never searched for positions to rewrite: if one may have changed, the kernel is judged again."""
        names_line = _POSITION_IN_WORDS.search(text) and not self._changed_numbers.isdisjoint(re.findall(r"\d+", text))
        if names_line or any(old != new and old in text for old, new in self._excerpts.items()):
            raise StaleError
        return self._moves.checksums.get(text) or text.replace(*self._target)


def _keeps_order(moves: Moves) -> bool:
    """Rules compare positions, so within a file the same ones must come first, and the same ones share a line."""
    ordered = sorted((file or "", (line, column), new) for (file, line, column), new in moves.positions.items())
    return all(
        first[2] < second[2] and (first[1][0] == second[1][0]) == (first[2][0] == second[2][0])
        for first, second in pairwise(ordered)
        if first[0] == second[0]
    )
