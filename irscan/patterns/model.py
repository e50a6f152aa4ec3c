"""What pattern files say, as data."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Union

from irscan.core.findings import Severity

SCOPES = ("singlethread", "wavefront", "workgroup", "cluster", "agent", "system")
"""Synchronization scopes, narrowest first."""
ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst")
SPACES = ("lds", "global", "private")
GROUPED_COUNTERS = ("groups", "bulk", "matrix")
"""These count committed groups of operations, not single ones."""
COUNTERS = ("lds", "vm", "stores", "async", "tensor", "mbarrier", *GROUPED_COUNTERS)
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
    """`$n`: a call's operand, or in a pattern for assembly a group of the regular expression."""

    index: int


@dataclass(frozen=True)
class Operation:
    symbol: str
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True)
class Opaque:
    """A value that assembly computes in a way that is not followed."""

    identity: str
    sources: tuple[int, ...] | None
    """The call's operands of which it is a function; None if it may differ between threads whatever they are."""
    is_loaded: bool = False
    """Whether it depends on memory too."""


Expression = Union[int, str, Operand, Operation, Opaque, "Effect"]
"""In assembly, an effect stands for the value that an earlier statement left in a register."""
Operands = Callable[[int], int | None]


def evaluate(expression: Expression, operands: Operands) -> int | None:
    """The number that an expression stands for, or None when an operand is not a constant."""
    if isinstance(expression, Operand):
        return operands(expression.index)
    if isinstance(expression, Operation):
        left, right = evaluate(expression.left, operands), evaluate(expression.right, operands)
        return None if left is None or right is None else _OPERATORS[expression.symbol](left, right)
    if isinstance(expression, str) and expression in AXES:
        return AXES.index(expression)
    return expression if isinstance(expression, int) else None


def _parts(expression: Expression) -> list[Expression]:
    if isinstance(expression, Operation):
        return [expression.left, expression.right]
    return list(expression.arguments.values()) if isinstance(expression, Effect) else []


def size_of(expression: Expression) -> int:
    return 1 + sum(map(size_of, _parts(expression)))


def is_followed(expression: Expression) -> bool:
    """Whether no part of it comes from a register whose value is unknown."""
    if isinstance(expression, Opaque):
        return expression.sources is not None
    return all(map(is_followed, _parts(expression)))


def operands_in(expression: Expression) -> set[int] | None:
    """The call's operands of which an expression is a function; None if it depends on more than operands."""
    if isinstance(expression, Operand):
        return {expression.index}
    if isinstance(expression, Opaque):
        return None if expression.sources is None or expression.is_loaded else set(expression.sources)
    if isinstance(expression, Effect) and expression.name not in ("operation", "compare", "select"):
        return None
    found: set[int] = set()
    for part in _parts(expression):
        if (used := operands_in(part)) is None:
            return None
        found |= used
    return found


@dataclass(frozen=True)
class Effect:
    """One thing that a call does, such as `fence(order = release)`."""

    name: str
    arguments: Mapping[str, Expression]
    when: Expression | None = None
    """The predicate of its assembly statement."""
    output: int | None = None
    """The result of the assembly that it gives."""
    statement: str = ""
    """The assembly that has it."""

    @property
    def mnemonic(self) -> str:
        return self.statement.partition(" ")[0]

    @property
    def is_atomic(self) -> bool:
        """Volatile accesses count, since older code builds its flags from them."""
        is_access = self.name in ("access", "lds")
        is_marked = bool({"order", "volatile"} & self.arguments.keys()) or self.word("kind") == "update"
        return self.name == "atomic" or (is_access and is_marked)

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

    kind: Literal["call", "statement", "asm", "instruction"]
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
