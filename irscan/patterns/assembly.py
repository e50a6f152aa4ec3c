"""What a piece of inline assembly does, from the patterns of its statements.

Values are followed through the registers from one statement to the next, so each effect comes out in terms of the
call's operands.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from irscan.patterns.model import (
    AXES,
    Effect,
    Expression,
    Meaning,
    Opaque,
    Operand,
    Operation,
    is_followed,
    operands_in,
    size_of,
)
from irscan.patterns.statements import Dialect, Statement, normal_form, statements
from irscan.patterns.vocabulary import EFFECTS, LDS_EFFECTS, VALUE_EFFECTS

# Each use of a register repeats its expression, so a long chain of arithmetic would grow exponentially.
_MAX_EXPRESSION_SIZE = 64
_NUMBER = re.compile(r"(-?(?:0x[0-9a-f]{1,16}|0b[01]{1,64}|(0[0-7]{1,22})|0|[1-9][0-9]{0,19}))u?")
_ZERO_IF_ABSENT = ("offset", "leave", "transposed")
_ACCESSES = frozenset(["access", "atomic"])
# What a branch within the assembly may skip or repeat without harm to any verdict.
_SAFE_UNDER_BRANCH = frozenset(VALUE_EFFECTS) | {
    *("nothing", "branch", "mask", "global_read", "global_write", "mbarrier_arrive", "mbarrier_wait", "fence")
}

Match = tuple[Meaning, re.Match[str]]


class AssemblyPatterns:
    """`meanings` are those of one target, the one that holds first."""

    def __init__(self, meanings: Sequence[Meaning], dialect: Dialect) -> None:
        self._of_statements = [meaning for meaning in meanings if meaning.kind == "statement"]
        self._of_text = [meaning for meaning in meanings if meaning.kind == "asm"]
        self._dialect = dialect

    def effects(self, text: str, outputs: int, tied: Mapping[int, int]) -> tuple[Effect, ...]:
        """`tied` gives, for each output that starts as an input, the call's operand."""
        steps = self._steps(text)
        branches = any(effect.name == "branch" for _, found in steps if found for effect in found[0].effects)
        run = _Run(self._dialect, outputs, tied)
        for statement, found in steps:
            run.is_uncertain |= branches and statement.is_labelled
            run.step(statement, found)
        return (*run.effects, *run.results())

    def _steps(self, text: str) -> list[tuple[Statement, Match | None]]:
        """Each statement with its pattern, and each match of an `asm` line, in the order of the text."""
        matches: dict[int, Match] = {}
        for meaning in self._of_text:
            for match in re.finditer(meaning.patterns[0], text):
                start = match.end() - len(match[0].lstrip())
                matches.setdefault(start, (meaning, match))
        spans = [(start, match.end()) for start, (_, match) in matches.items()]
        steps: list[tuple[Statement, Match | None]] = [(Statement("", *span), matches[span[0]]) for span in spans]
        for statement in statements(text, self._dialect):
            found = self._lookup(statement)
            is_covered = any(start < statement.end and statement.start < end for start, end in spans)
            if statement.start not in matches and (found or not is_covered):
                steps.append((statement, found))
        return sorted(steps, key=lambda step: step[0].start)

    def _lookup(self, statement: Statement) -> Match | None:
        for meaning in self._of_statements:
            if match := re.fullmatch(meaning.patterns[0], statement.text):
                return meaning, match
        return None


class _Run:
    def __init__(self, dialect: Dialect, outputs: int, tied: Mapping[int, int]) -> None:
        self.effects: list[Effect] = []
        self.is_uncertain = False
        """Whether a branch may skip or repeat the statements from here on."""
        self._is_masked = False
        self._dialect = dialect
        self._outputs = [f"${number}" for number in range(outputs)]
        self._registers: dict[str, Expression] = {f"${output}": Operand(index) for output, index in tied.items()}
        self._result: Effect | None = None
        self._position = 0

    def results(self) -> Iterator[Effect]:
        known = {output: self._registers[name] for output, name in enumerate(self._outputs) if name in self._registers}
        if self._result:
            known = {output: replace(self._result, output=output) for output in range(len(self._outputs))}
        if len(known) < len(self._outputs) or not all(map(is_followed, known.values())):
            yield Effect("cross_lane", {})
        yield from (Effect("same", {"value": value}, output=output) for output, value in known.items())

    def step(self, statement: Statement, found: Match | None) -> None:
        self._position = statement.start
        if found is None:
            self.effects.append(Effect("unknown", {}, statement=statement.text))
            self._registers.clear()
            return
        meaning, match = found
        when = self._condition(statement.predicate) if statement.predicate else None
        effects = [self._bound(effect, match, statement, when) for effect in meaning.effects]
        names = {effect.name for effect in effects}
        self.effects += map(self._under_control, effects)
        if meaning.kind == "asm":
            # Such a line knows nothing of registers: its value, if it has one, is the result of the whole assembly.
            self._registers.clear()
            self._result = self._result or next((each for each in effects if each.name in VALUE_EFFECTS), None)
        else:
            self._assign(statement, meaning, match, effects, when)
        self.is_uncertain |= "branch" in names
        self._is_masked |= "mask" in names

    def _under_control(self, effect: Effect) -> Effect:
        """What is left of an effect if the assembly itself decides which threads have it."""
        if effect.name in LDS_EFFECTS and (self.is_uncertain or self._is_masked):
            kept = {key: value for key, value in effect.arguments.items() if key in EFFECTS["lds_unknown"]}
            return replace(effect, name="lds_unknown", arguments={"kind": "read"} | kept)
        if effect.name == "abort" and (self.is_uncertain or effect.when is not None):
            return Effect("nothing", {})
        is_undecided = (
            (self.is_uncertain and effect.name not in _SAFE_UNDER_BRANCH)
            or (self._is_masked and effect.name in _ACCESSES)
            or (effect.name == "exit" and effect.when is not None)
        )
        return Effect("unknown", {}, statement=effect.statement) if is_undecided else effect

    def _bound(self, effect: Effect, match: re.Match[str], statement: Statement, when: Expression | None) -> Effect:
        arguments = {key: self._bind(value, match, key) for key, value in effect.arguments.items() if key != "result"}
        for key, value in statement.qualifiers.items():
            if key in EFFECTS[effect.name] and not (key == "size" and key in arguments):
                arguments[key] = value
        return Effect(effect.name, arguments, when, statement=statement.text)

    def _bind(self, expression: Expression, match: re.Match[str], key: str) -> Expression:
        """Replaces each reference to a group by the value of the text that it matched."""
        if isinstance(expression, Operation):
            left, right = self._bind(expression.left, match, key), self._bind(expression.right, match, key)
            return Operation(expression.symbol, left, right)
        if expression == "m0":
            return self._value("m0")
        if not isinstance(expression, Operand):
            return expression
        text = normal_form(match[expression.index] or "")
        if key == "axis" and text in AXES:
            return text
        return 0 if not text and key in _ZERO_IF_ABSENT else self._value(text)

    def _value(self, text: str) -> Expression:
        """Of a number, a register, a sum of products of these, or a list of registers."""
        if text[:1] == "(" and text[-1:] == ")" and not {"(", ")"} & set(text[1:-1]):
            text = text[1:-1]
        if text.startswith("{"):
            return self._function_of("list", text)
        if number := _NUMBER.fullmatch(text):
            return int(number[1], 8 if number[2] else 0)
        for symbol in "+*":
            left, found, right = text.partition(symbol)
            if found and "(" not in text and len(text) < _MAX_EXPRESSION_SIZE:
                return Operation(symbol, self._value(left), self._value(right))
        if text in self._registers:
            return self._registers[text]
        if text[:1] == "$" and text[1:].isdecimal() and text not in self._outputs:
            return Operand(int(text[1:]) - len(self._outputs))
        return self._unknown(text)

    def _unknown(self, name: str) -> Opaque:
        return Opaque(f"{name} at {self._position}", None)

    def _function_of(self, identity: str, text: str, is_loaded: bool = False) -> Opaque:
        """Some function of the registers that `text` names."""
        sources: set[int] = set()
        for name in self._dialect.register.findall(text):
            value = self._value(name)
            if (used := operands_in(value)) is None:
                return self._unknown(identity)
            sources |= used
        return Opaque(identity, tuple(sorted(sources)), is_loaded)

    def _condition(self, predicate: str) -> Expression:
        test = self._value(predicate.removeprefix("!"))
        return Effect("select", {"test": test, "a": 0, "b": 1}) if predicate.startswith("!") else test

    def _assign(
        self,
        statement: Statement,
        meaning: Meaning,
        match: re.Match[str],
        effects: list[Effect],
        when: Expression | None,
    ) -> None:
        """Updates the registers that the statement writes."""
        position = next((n for n, effect in enumerate(effects) if effect.name in VALUE_EFFECTS), None)
        value = None if position is None else effects[position]
        if value is None and not any(map(_may_return, effects)):
            return
        first, rest = statement.operands
        # Lanes may swap values through any operand.
        written = statement.text.partition(" ")[2] if value and value.name == "cross_lane" else first
        names = [name for name in self._dialect.register.findall(written) if self._is_writable(name, first)]
        named = None if position is None else meaning.effects[position].operand("result")
        receiver = first if named is None else match[named]
        results: dict[str, Expression] = {}
        for place, name in enumerate(names):
            identity = f"result {place} at {self._position}"
            result: Expression = self._unknown(identity)
            if value is None and all(map(_reads_plainly, effects)):
                result = self._function_of(identity, rest, is_loaded=True)
            elif value and value.name == "pure":
                # An accumulator is read as well as written.
                result = self._function_of(identity, f"{rest},{name}" if name in self._registers else rest)
            elif value and name == receiver:
                result = value.arguments["value"] if value.name == "same" else replace(value, when=None)
            if when is not None:
                result = Effect("select", {"test": when, "a": result, "b": self._value(name)})
            is_kept = not (self.is_uncertain or self._is_masked) and size_of(result) <= _MAX_EXPRESSION_SIZE
            results[name] = result if is_kept else self._unknown(identity)
        self._registers |= results

    def _is_writable(self, name: str, first: str) -> bool:
        if name[0] == "$":
            return name in self._outputs
        return name in first and not first.startswith("[") and bool(self._dialect.followed.fullmatch(name))


def _may_return(effect: Effect) -> bool:
    """Whether a statement with this effect may put something into its first operand."""
    if effect.name in ("lds", "lds_unknown", "access"):
        return effect.word("kind") != "write"
    return effect.name not in ("barrier", "wait", "wave_barrier", "fence", "drain", "commit", "nothing", "branch")


def _reads_plainly(effect: Effect) -> bool:
    """Whether threads that read the same address at the same time get the same."""
    is_plain = effect.word("kind") == "read" and not effect.is_atomic
    return effect.name == "global_read" or (effect.name in ("lds", "access") and is_plain)
