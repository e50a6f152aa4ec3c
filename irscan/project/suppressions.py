"""Source comments that accept a finding: `// irscan: ignore[rule, ...] reason`."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from irscan.project.outline import Outline
from irscan.project.tokens import Token

SYNTAX = "// irscan: ignore[RULE] REASON"
_MARKER = re.compile(r"\birscan\s*:\s*(?=ignore)", re.IGNORECASE)
_REQUEST = re.compile(r"ignore(?P<whole_file>-file)?\s*\[(?P<rules>[^\]]*)\](?P<reason>.*)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Suppression:
    line: int
    covers: range
    """The lines whose findings it speaks of."""
    rules: frozenset[str]
    fault: str = ""
    """Why the comment has no effect, if it has none."""


def find_suppressions(source: bytes) -> list[Suppression]:
    if b"irscan" not in source.lower():
        return []
    outline = Outline(source)
    tokens = outline.tokens
    found = []
    for comment in (token for token in tokens if token.kind == "comment"):
        for request in _MARKER.split(comment.text)[1:]:
            match = _REQUEST.match(request)
            whole_file = match and match["whole_file"]
            covers = range(tokens[-1].last_line + 1) if whole_file else _statement_lines(comment, outline)
            rules = frozenset(match["rules"].lower().replace(",", " ").split() if match else ())
            found.append(Suppression(comment.line, covers, rules, _fault(rules, match["reason"] if match else "")))
    return found


def _fault(rules: frozenset[str], reason: str) -> str:
    if not rules:
        return "it names no rule"
    return "" if any(character.isalnum() for character in reason) else "it gives no reason"


def _statement_lines(comment: Token, outline: Outline) -> range:
    """The lines of the statement or function header that the comment stands in, behind or above.

    Compilers disagree on which line of a statement an access belongs to, and a parameter's finding stands on the line
    of the function's name, so a single line would be too narrow.
    """
    following = bisect_left(outline.code, comment.start, key=lambda token: token.start)
    before = outline.code[following - 1] if following else None
    statement = outline.statement_at(before.start if before and before.last_line == comment.line else comment.start)
    return statement.lines if statement else range(0)
