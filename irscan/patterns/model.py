"""What pattern files say, as data."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from irscan.core.findings import Severity

SCOPES = ("singlethread", "wavefront", "workgroup", "cluster", "agent", "system")
"""Synchronization scopes, narrowest first."""
ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")
SPACES = ("lds", "global", "private")
COUNTERS = ("lds", "vm", "async", "tensor", "groups")
AXES = ("x", "y", "z")
LDS_ACCESS_KINDS = ("read", "write", "update")

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "&": operator.and_,
    "<<": lambda value, bits: value << min(max(bits, 0), 64),
    ">>": lambda value, bits: value >> min(max(bits, 0), 64),
    "+": operator.add,
    "*": operator.mul,
}
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Operand:
    """`$n`: a call's operand, or in an `asm` pattern a group of the regular expression."""

    index: int


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: "Expression"
    right: "Expression"


Expression = int | str | Operand | Operation
Operands = Callable[[int], int | None]


def evaluate(expression: Expression, operands: Operands) -> int | None:
    """The number that an expression stands for, or None when an operand is not a constant."""
    if isinstance(expression, Operand):
        return operands(expression.index)
    if isinstance(expression, Operation):
        left, right = evaluate(expression.left, operands), evaluate(expression.right, operands)
        return None if left is None or right is None else _OPERATORS[expression.symbol](left, right)
    return expression if isinstance(expression, int) else AXES.index(expression) if expression in AXES else None


@dataclass(frozen=True)
class Effect:
    """One thing that a call does, such as `fence(order = release)`."""

    name: str
    arguments: Mapping[str, Expression]

    def number(self, name: str, operands: Operands, default: int | None = None) -> int | None:
        return evaluate(self.arguments[name], operands) if name in self.arguments else default

    def word(self, name: str, default: str = "") -> str:
        value = self.arguments.get(name, default)
        return value if isinstance(value, str) else default

    def operand(self, name: str) -> int | None:
        value = self.arguments.get(name)
        return value.index if isinstance(value, Operand) else None


@dataclass(frozen=True)
class Meaning:
    """What the calls whose names match `patterns`, or the assembly statements that match them, do."""

    kind: Literal["call", "asm", "instruction"]
    patterns: tuple[str, ...]
    effects: tuple[Effect, ...]
    targets: tuple[str, ...] = ("*",)


@dataclass(frozen=True)
class LaneGroups:
    """The lanes that LDS serves together for one kind of access; only these can conflict with each other."""

    groups: tuple[tuple[int, ...], ...]
    verified: bool


@dataclass(frozen=True)
class TargetFacts:
    """One `target` block. A later block overrides what an earlier one says of the same target."""

    targets: tuple[str, ...]
    numbers: Mapping[str, int]
    lanes: Mapping[tuple[str, int], LaneGroups]


@dataclass(frozen=True)
class Condition:
    subject: str | Operand
    comparison: str
    value: int | str


@dataclass(frozen=True)
class Matcher:
    """A kind of event with conditions on it; `callees` holds the name patterns of a `call`."""

    kind: str
    callees: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class PathRule:
    """Reports a path from `after` (or the kernel's entry) to `reach` with nothing from `without` between."""

    id: str
    severity: Severity
    message: str
    reach: tuple[Matcher, ...]
    after: tuple[Matcher, ...] = ()
    without: tuple[Matcher, ...] = ()
    summary: str = ""
    remedy: str = ""
    explanation: str = ""
    position: str = ""

    @property
    def names_instructions(self) -> bool:
        """Such a rule runs on machine code only."""
        return any(matcher.kind == "instruction" for matcher in (*self.after, *self.without, *self.reach))


@dataclass
class Patterns:
    meanings: list[Meaning] = field(default_factory=list)
    targets: list[TargetFacts] = field(default_factory=list)
    rules: list[PathRule] = field(default_factory=list)
