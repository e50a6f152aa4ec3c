"""Metadata nodes, looked up in a module's text without indexing it."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from irscan.ir.scanner import unquote

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,()]+)')
_ITEM = re.compile(r'!"[^"]*"|[^,{}!\s][^,{}]*|!\d+')
_NUMBERED = re.compile(r"\n!(\d+) = ")
# Going through this many characters takes less time than halving them.
_MAX_PLAIN_SEARCH = 4096


class Metadata:
    """LLVM prints nodes last and in ascending order, so a binary search over the text finds any of them."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self._start = start
        self._pages = range(start, len(text), _MAX_PLAIN_SEARCH)
        self._first_numbers: dict[int, int] = {}
        self._fields: dict[str, dict[str, str]] = {}
        self._nodes: dict[str, str] = {}
        self._asked: set[str] = set()

    @contextmanager
    def watched(self) -> Iterator[set[str]]:
        """Gathers the references that are looked up meanwhile."""
        self._asked = set()
        try:
            yield self._asked
        finally:
            self._asked = set()

    def node(self, reference: str) -> str:
        """The text of the node that `!123` names, or "" if there is none."""
        self._asked.add(reference)
        if reference not in self._nodes:
            self._nodes[reference] = self._search(reference)
        return self._nodes[reference]

    def _search(self, reference: str) -> str:
        if not reference[1:].isdigit():
            return ""
        pages_before = bisect_right(self._pages, int(reference[1:]), key=self._first_number)
        if not pages_before:
            return ""
        page, head = self._pages[pages_before - 1], f"\n{reference} = "
        start = self._text.find(head, page, page + _MAX_PLAIN_SEARCH + len(head))
        return self._line_from(start + len(head)) if start >= 0 else ""

    def _first_number(self, page: int) -> int:
        """That of the first node which starts at this offset or later."""
        number = self._first_numbers.get(page)
        if number is None:
            found = _NUMBERED.search(self._text, page)
            number = self._first_numbers[page] = int(found[1]) if found else sys.maxsize
        return number

    def _line_from(self, start: int) -> str:
        end = self._text.find("\n", start)
        return self._text[start : end if end >= 0 else None]

    def fields(self, reference: str) -> dict[str, str]:
        """The `name: value` pairs of a debug info node, with strings unquoted."""
        self._asked.add(reference)
        if reference not in self._fields:
            self._fields[reference] = {name: unquote(value) for name, value in _FIELD.findall(self.node(reference))}
        return self._fields[reference]

    def items(self, reference: str) -> list[str]:
        """The members of a tuple: references as they are, strings unquoted, typed constants as text."""
        return _items(self.node(reference))

    def named(self, name: str) -> list[str]:
        """The members of named metadata such as `llvm.ident`."""
        start = self._text.find(f"\n!{name} = ", self._start)
        return _items(self._line_from(start + 1)) if start >= 0 else []


def _items(node: str) -> list[str]:
    found = _ITEM.findall(node[node.find("{") :]) if "{" in node else []
    return [unquote(item[1:]) if item.startswith('!"') else item for item in found]


def attachment(line: str, kind: str) -> str:
    """The reference attached to an instruction or header as `!kind`, or ""."""
    match = _attachment_pattern(kind).search(line)
    return match[1] if match else ""


@cache
def _attachment_pattern(kind: str) -> re.Pattern[str]:
    return re.compile(rf" !{re.escape(kind)} (!\d+)")
