"""Reads a pattern file, and reports a mistake with its line and column."""

import re
import textwrap
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, Literal

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from irscan.core.errors import PatternError
from irscan.core.findings import SEVERITIES
from irscan.patterns import model, vocabulary
from irscan.patterns.instructions import INSTRUCTION_EFFECTS

FORMAT_VERSION = 1
# No GPU has wider waves or more banks.
_MAX_LANES = 64
# Far more than any GPU has; sets of bytes take a bit for each.
_MAX_LDS_BYTES = 1 << 24
_TOKEN_NAMES = {
    "INT": "a number",
    "NAME": "a name",
    "STRING": "a quoted string",
    "TEXT": "a triple-quoted text",
    "REGEX": "a /regular expression/",
    "OPERAND": "an operand such as $0",
    "RULE_ID": "a rule id",
    "COMPARISON": "a comparison",
    "SHIFT": "a shift",
    "$END": "the end of the file",
}


@cache
def _grammar() -> Lark:
    return Lark(Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"), parser="lalr")


def parse_patterns(text: str, name: str) -> model.Patterns:
    """`name` is what error messages call the file."""
    # Checked first: a later format need not fit this grammar.
    declared = re.search(r"^irscan-patterns[ \t]+([0-9]{1,9})", text, re.MULTILINE)
    if declared and int(declared[1]) != FORMAT_VERSION:
        line = text.count("\n", 0, declared.start()) + 1
        raise PatternError(f"{name}:{line}:1: pattern format {declared[1]}; this irscan reads format {FORMAT_VERSION}")
    try:
        return _Builder(name).patterns(_grammar().parse(text))
    except UnexpectedInput as error:
        raise PatternError(f"{name}:{max(error.line, 1)}:{max(error.column, 1)}: {_describe(error)}") from None
    except RecursionError:
        raise PatternError(f"{name}:1:1: an expression is nested too deeply") from None


def _describe(error: Any) -> str:
    if isinstance(error, UnexpectedToken):
        found = _TOKEN_NAMES["$END"] if error.token.type == "$END" else repr(error.token[:30])
        expected = error.expected
    else:
        found, expected = repr(error.char), error.allowed
    names = {_TOKEN_NAMES.get(kind) or f"'{_grammar().get_terminal(kind).pattern.value}'" for kind in expected}
    return f"unexpected {found}; expected {' or '.join(sorted(names))}"


def _integer(token: Token) -> int:
    return int(token, 16 if "x" in token else 10)


def _string(token: Token) -> str:
    if token.type == "TEXT":
        return textwrap.dedent(token[3:-3]).strip()
    return re.sub(r"\\(.)", r"\1", token[1:-1])


def _strings(tree: Any) -> tuple[str, ...]:
    return tuple(map(_string, tree.children)) if tree else ()


class _Builder:
    def __init__(self, name: str) -> None:
        self.name = name

    def position(self, token: Token) -> str:
        return f"{self.name}:{token.line}:{token.column}"

    def check(self, holds: object, token: Token, complaint: str) -> None:
        if not holds:
            raise PatternError(f"{self.position(token)}: {complaint}")

    def one_of(self, token: Token, known: Collection[str], what: str) -> Any:
        self.check(token in known, token, f"unknown {what} '{token}'; known: {', '.join(known) or 'none'}")
        return str(token)

    def patterns(self, tree: Any) -> model.Patterns:
        version, *items = tree.children
        self.check(_integer(version) == FORMAT_VERSION, version, f"this irscan reads format {FORMAT_VERSION}")
        patterns = model.Patterns()
        for item in items:
            if item.data == "section":
                patterns.meanings += [self.meaning(each, _strings(item.children[0])) for each in item.children[1:]]
            elif item.data == "target":
                patterns.targets.append(self.target(item))
            elif item.data == "rule":
                patterns.rules.append(self.rule(item))
            else:
                patterns.meanings.append(self.meaning(item, ("*",)))
        return patterns

    def meaning(self, tree: Any, targets: tuple[str, ...]) -> model.Meaning:
        subject, listed = tree.children
        if tree.data == "call_meaning":
            return model.Meaning("call", _strings(subject), tuple(map(self.effect, listed.children)), targets)
        try:
            groups = re.compile(subject[1:-1]).groups
        except (re.error, OverflowError) as error:
            raise PatternError(f"{self.position(subject)}: bad regular expression: {error}") from None
        if tree.data == "instruction_meaning":
            effects = tuple(self.effect(each, INSTRUCTION_EFFECTS) for each in listed.children)
            return model.Meaning("instruction", (str(subject[1:-1]),), effects, targets)
        for operand in listed.scan_values(lambda token: token.type == "OPERAND"):
            self.check(1 <= int(operand[1:]) <= groups, operand, f"the expression has no group {operand[1:]}")
        kind: Literal["statement", "asm"] = "asm" if tree.data == "asm_meaning" else "statement"
        return model.Meaning(kind, (str(subject[1:-1]),), tuple(map(self.effect, listed.children)), targets)

    def effect(self, tree: Any, known: dict[str, dict[str, vocabulary.Parameter]] = vocabulary.EFFECTS) -> model.Effect:
        name, *given = tree.children
        parameters = known[self.one_of(name, known, "effect")]
        arguments = {}
        for key, value in (argument.children for argument in given):
            self.check(key not in arguments, key, f"'{key}' is given twice")
            parameter = parameters[self.one_of(key, parameters, f"argument of {name}")]
            arguments[str(key)] = self.argument(key, value, parameter)
        for key, parameter in parameters.items():
            self.check(key in arguments or not parameter.required, name, f"{name} needs '{key}'")
        return model.Effect(str(name), arguments)

    def argument(self, key: Token, value: Any, parameter: vocabulary.Parameter) -> Any:
        kind = value.type if isinstance(value, Token) else ""
        if kind == "NAME" and parameter.words:
            return self.one_of(value, parameter.words, key)
        wanted = "an operand such as $0" if parameter.is_operand else f"one of {', '.join(parameter.words)}"
        fits = parameter.takes_numbers or (parameter.is_operand and kind == "OPERAND")
        self.check(fits, key, f"'{key}' takes {wanted}")
        return self.expression(value)

    def expression(self, node: Any) -> model.Expression:
        if isinstance(node, Tree):
            left, symbol, right = node.children
            return model.Operation(str(symbol), self.expression(left), self.expression(right))
        self.check(node.type != "NAME", node, f"expected a number, not '{node}'")
        return model.Operand(int(node[1:])) if node.type == "OPERAND" else _integer(node)

    def target(self, tree: Any) -> model.TargetFacts:
        numbers, lanes = {}, {}
        for item in tree.children[1:]:
            if item.data == "number":
                key, value = item.children
                number = numbers[self.one_of(key, vocabulary.TARGET_NUMBERS, "property")] = _integer(value)
                limit = _MAX_LDS_BYTES if key in ("lds", "static_lds") else _MAX_LANES
                self.check(0 < number <= limit, value, f"'{key}' must lie between 1 and {limit}")
            else:
                unverified, kind, size, *groups = item.children
                lanes[str(kind), _integer(size)] = model.LaneGroups(self.groups(groups), verified=not unverified)
        return model.TargetFacts(_strings(tree.children[0]), numbers, lanes)

    def groups(self, nodes: list[Any]) -> tuple[tuple[int, ...], ...]:
        def lane(token: Token, least: int = 0) -> int:
            last = _MAX_LANES - 1 + least
            self.check(least <= _integer(token) <= last, token, f"expected a number from {least} to {last}")
            return _integer(token)

        if isinstance(nodes[0], Token):
            return (tuple(range(lane(nodes[0], least=1))),)
        groups = []
        for node in nodes:
            spans = [(span.children[0], span.children[1] or span.children[0]) for span in node.children]
            for first, last in spans:
                self.check(lane(first) <= lane(last), last, "this range of lanes is empty")
            groups.append(tuple(each for first, last in spans for each in range(lane(first), lane(last) + 1)))
        return tuple(groups)

    def rule(self, tree: Any) -> model.PathRule:
        name, *clauses = tree.children
        fields: dict[str, Any] = {}
        for keyword, *values in (clause.children for clause in clauses):
            key = "explanation" if keyword == "explain" else str(keyword)
            self.check(key not in fields, keyword, f"'{keyword}' is given twice")
            if key == "severity":
                fields[key] = self.one_of(values[0], SEVERITIES, "severity")
            else:
                fields[key] = _string(values[0]) if isinstance(values[0], Token) else tuple(map(self.matcher, values))
        for key in ("severity", "message", "reach"):
            self.check(key in fields, name, f"rule {name} needs '{key}'")
        return model.PathRule(str(name), position=self.position(name), **fields)

    def matcher(self, tree: Any) -> model.Matcher:
        kind, callees, *listed = tree.children
        properties = vocabulary.EVENTS[self.one_of(kind, vocabulary.EVENTS, "event")]
        is_named = kind in ("call", "instruction")
        self.check(bool(callees) == is_named, kind, "'call' and 'instruction', and no other event, take quoted names")
        conditions = []
        for subject, comparison, value in (condition.children for condition in listed):
            if subject.type == "OPERAND":
                self.check(is_named, subject, "only a 'call' or an 'instruction' has operands")
                parameter, named = vocabulary.Parameter(), model.Operand(int(subject[1:]))
            else:
                named = self.one_of(subject, properties, f"property of {kind}")
                parameter = properties[subject]
            is_ordered = parameter.takes_numbers or subject == "scope"
            self.check(is_ordered or comparison in ("==", "!="), comparison, f"'{subject}' takes == or !=")
            conditions.append(model.Condition(named, str(comparison), self.argument(subject, value, parameter)))
        return model.Matcher(str(kind), _strings(callees), tuple(conditions))
