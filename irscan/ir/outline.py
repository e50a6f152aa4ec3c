"""Takes the names out of a function's text, so that functions can be compared whatever else their module holds."""

import hashlib
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from irscan.ir.module import Definition, Module, Variable
from irscan.ir.scanner import split_list

_NAME = re.compile(
    r'([@%#!"](?!(?<=%)\d)'
    r'(?:(?<=")[^"]*"|"[^"]*"|(?<=@)[-A-Za-z0-9_$.]+|(?<=%)(?:struct|class|union)\.[\w$.]+|(?<=[#!])\d+))',
    re.A,
)
# Source positions, and hints that no analysis reads, which stand on most lines.
_IGNORED = re.compile(r", !(?:dbg|tbaa|tbaa\.struct|srcloc) !\d+(?:, !tbaa !\d+)?")
_DEBUG_RECORD = re.compile(r"(#dbg_\w+\([^,!]*).*")
_OBJECT_SIZE = re.compile(r"dereferenceable\(\d+\)")
_DIGEST_BYTES = 16
# A unit of Composable Kernel has some thousands.
_MAX_TEMPLATES_KEPT = 8192


class Outline(NamedTuple):
    template: str
    """The text, line for line, with a NUL in place of each name."""
    names: tuple[str, ...]
    """Symbols, struct types, strings, attribute groups and metadata nodes, each with its first character."""

    @property
    def is_called(self) -> tuple[bool, ...]:
        """For each name, whether a list of arguments follows it."""
        return _calls_in(self.template)

    def filled(self, names: Iterable[str]) -> str:
        pieces = self.template.split("\0")
        return "".join([piece + name for piece, name in zip(pieces, [*names, ""], strict=True)])


@lru_cache(_MAX_TEMPLATES_KEPT)
def _calls_in(template: str) -> tuple[bool, ...]:
    return tuple(piece.startswith("(") for piece in template.split("\0")[1:])


def outline_of(text: str) -> Outline:
    pieces = _NAME.split(text)
    return Outline(sys.intern("\0".join(pieces[::2])), tuple(map(sys.intern, pieces[1::2])))


def digest_of(parts: Iterable[str]) -> str:
    return hashlib.sha256("\1".join(parts).encode(errors="surrogateescape")).hexdigest()[: 2 * _DIGEST_BYTES]


class Outlines:
    """The outlines of one module's functions, and what the names in them stand for."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._functions: dict[Definition, Outline] = {}
        self._layouts: dict[str, str] = {}

    def of(self, function: Definition) -> Outline:
        """The first symbol in it is the function's own."""
        if function not in self._functions:
            text = _IGNORED.sub("", self.module.text[function.start : function.end])
            if "#dbg_" in text:
                text = _DEBUG_RECORD.sub(r"\1", text)
            self._functions[function] = outline_of(_OBJECT_SIZE.sub("dereferenceable(1)", text))
        return self._functions[function]

    def layout_of(self, name: str) -> str:
        """A digest that struct types share if they have the same members. Any other name stands for itself."""
        if name not in self._layouts:
            if (definition := self.module.types.definitions.get(name)) is None:
                return name
            template, members = outline_of(definition)
            self._layouts[name] = digest_of([template, *map(self.layout_of, members)])
        return self._layouts[name]

    def lasting_name(self, variable: Variable) -> str:
        """The contents stand for a literal, since its name changes with the rest of the module."""
        if not variable.is_literal:
            return variable.name
        template, names = outline_of(split_list(variable.definition)[0])
        return digest_of([str(variable.space), template, *map(self.layout_of, names)])
