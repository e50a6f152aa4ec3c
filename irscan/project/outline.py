"""The statements of a C++ source file, and the braces that each stands in. Macros are not expanded."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from irscan.project.tokens import Token, tokenize


@dataclass(eq=False)
class Statement:
    """The tokens up to a semicolon or a brace, so also the header of a function, a class or a block."""

    tokens: list[Token]
    header: "Statement | None"
    """The statement that opens the braces around this one."""

    @cached_property
    def text(self) -> str:
        return spelling(self.tokens)

    @property
    def lines(self) -> range:
        return range(self.tokens[0].line, self.tokens[-1].line + 1)

    @cached_property
    def headers(self) -> list["Statement"]:
        """Innermost first."""
        found, header = [], self.header
        while header:
            found.append(header)
            header = header.header
        return found


class Outline:
    def __init__(self, source: bytes) -> None:
        self.tokens = list(tokenize(source))
        self.code = [token for token in self.tokens if token.kind not in ("comment", "directive")]
        self.statements = list(_statements(self.code))

    def with_text(self, text: str) -> Sequence[Statement]:
        return self._by_text.get(text, ())

    @cached_property
    def _by_text(self) -> dict[str, list[Statement]]:
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            found.setdefault(statement.text, []).append(statement)
        return found

    @cached_property
    def headers(self) -> list[Statement]:
        """The statements that open braces."""
        return [each for each in self.statements if each.tokens[-1].text == "{"]

    def statement_at(self, offset: int) -> Statement | None:
        """The one that holds the byte at `offset`, or else the next."""
        index = bisect_right(self.statements, offset, key=lambda statement: statement.tokens[-1].end)
        return self.statements[index] if index < len(self.statements) else None


def spelling(tokens: Iterable[Token]) -> str:
    """The same however the code is laid out: a blank stands only where two words meet."""
    listed = list(tokens)
    rest = (f" {b.text}" if a.kind != "mark" and b.kind != "mark" else b.text for a, b in pairwise(listed))
    return listed[0].text + "".join(rest) if listed else ""


def _statements(code: list[Token]) -> Iterator[Statement]:
    brackets: list[str] = []
    current = Statement([], None)
    for token in code:
        current.tokens.append(token)
        # The semicolons in the header of a `for` end nothing.
        if token.text in ("{", "}") or (token.text == ";" and brackets[-1:] != ["("]):
            yield current
            header = current.header
            if token.text == "{":
                header = current
            elif token.text == "}" and header:
                header = header.header
            current = Statement([], header)
        if token.text in ("(", "{"):
            brackets.append(token.text)
        elif token.text in (")", "}") and brackets:
            brackets.pop()
    if current.tokens:
        yield current
