"""Ties each finding to the text of its code, which a baseline can know again when lines have moved.

An anchor is taken from the source alone, never from the other findings of the run. So it is the same in a whole run,
in a shard and under the launcher.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from irscan.core.findings import Anchor, Finding, Location
from irscan.core.fingerprint import digest, stable_name
from irscan.core.sources import Source, Sources
from irscan.project.outline import Outline, Statement, spelling
from irscan.project.signature import CannotFix, find_parameter, is_plain_c

# A baseline is read in reviews, so a longer statement is cut short there and ends in a digest.
_MAX_CODE_LENGTH = 160


def with_anchors(findings: Iterable[Finding], sources: Sources) -> list[Finding]:
    """A finding that has one keeps it: a shard saw the source that was compiled, and `merge` may not."""
    reader = _Reader(sources)
    return [finding if finding.anchor else replace(finding, anchor=reader.anchor(finding)) for finding in findings]


class _Reader:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._outlines: dict[Path, Outline] = {}

    def anchor(self, finding: Finding) -> Anchor | None:
        """None without the source that was compiled."""
        where = finding.location
        source = self._sources.compiled(where, finding.input)
        statement = self._statement(source, where) if source else None
        if source is None or statement is None:
            return None
        outline = self._outline(source)
        if where.column == 0 and where.line == where.function_line:
            code = _blamed_parameter(outline, source, finding)
            twins = [each for each in _definitions(outline, finding.function) if code in each.text]
        else:
            code = _code(statement, where)
            twins = list(outline.with_text(statement.text))
            # A macro can hide the function's name, but not the line on which it starts.
            own = next((each for each in statement.headers if where.function_line in each.lines), None)
            if own and len(twins) > 1:
                bodies = {own, *_definitions(outline, finding.function)}
                twins = [each for each in twins if not bodies.isdisjoint(each.headers)]
        rank = sum(
            _scope(each) == _scope(statement) for each in twins if each.tokens[0].start < statement.tokens[0].start
        )
        return Anchor(
            _shortened(code),
            _shortened(self._counterpart_code(finding)),
            digest(*_scope(statement), str(rank)),
            is_unique=all(each is statement for each in twins),
        )

    def _counterpart_code(self, finding: Finding) -> str:
        where = finding.counterpart
        source = self._sources.compiled(where, finding.input) if where else None
        statement = self._statement(source, where) if source and where else None
        return _code(statement, where) if statement and where else ""

    def _statement(self, source: Source, where: Location) -> Statement | None:
        if source.line(where.line) is None:
            return None
        start = sum(map(len, source.lines[: where.line - 1]))
        return self._outline(source).statement_at(start + max(where.column - 1, 0))

    def _outline(self, source: Source) -> Outline:
        if source.path not in self._outlines:
            self._outlines[source.path] = Outline(source.data)
        return self._outlines[source.path]


def _code(statement: Statement, where: Location) -> str:
    if where.line == where.function_line:
        # A macro that supplies a whole body needs no semicolon, and would run on into the next function.
        return spelling(token for token in statement.tokens if token.line == where.line)
    return statement.text


def _blamed_parameter(outline: Outline, source: Source, finding: Finding) -> str:
    """For a finding about a function as such. Its other parameters may change."""
    if "parameter" not in finding.details:
        return ""
    try:
        return spelling(find_parameter(outline.code, finding, plain_c=is_plain_c(source.path)).declarator)
    except CannotFix:
        return ""


def _definitions(outline: Outline, function: str) -> list[Statement]:
    """The headers that may be that of `function`, or of an overload, a specialization or a namesake."""
    name = stable_name(function).rpartition("::")[2]
    one, other = ("operator", "](") if name.startswith("operator") else (f"{name}(", f"{name}<")
    return [each for each in outline.headers if one in each.text or other in each.text]


def _scope(statement: Statement) -> Sequence[str]:
    return [statement.text, *(header.text for header in statement.headers)]


def _shortened(code: str) -> str:
    return code if len(code) <= _MAX_CODE_LENGTH else f"{code[:_MAX_CODE_LENGTH]}... {digest(code)}"
