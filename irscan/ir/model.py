"""Values, instructions, blocks and functions. An instruction is parsed when something first asks about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from irscan.ir.types import VOID, Type


@dataclass(eq=False, slots=True)
class Constant:
    """`int` holds `number`; `float` its spelling in `text`; `aggregate` and `splat` their `members`."""

    type: Type
    kind: Literal["int", "float", "zero", "undef", "poison", "aggregate", "splat"]
    number: int = 0
    text: str = ""
    members: tuple["Value", ...] = ()


@dataclass(eq=False, slots=True)
class GlobalRef:
    type: Type
    name: str


@dataclass(eq=False, slots=True)
class Argument:
    type: Type
    name: str
    index: int
    attributes: frozenset[str] = frozenset()
    pointee: Type | None = None
    """The type that a `byval`, `byref` or `sret` attribute names."""


class Instruction:
    """An instruction, or a constant expression when `block` is None.

    Operand order is LLVM's, except that a call's operands are its arguments alone.
    """

    __slots__ = (
        "_parse",
        "block",
        "callee",
        "constraints",
        "element",
        "index",
        "indices",
        "keywords",
        "labels",
        "name",
        "opcode",
        "operands",
        "scope",
        "tag",
        "text",
        "type",
    )
    type: Type
    operands: list["Value"]
    keywords: list[str]
    """Flags, the comparison predicate, `volatile`, `atomic`, orderings and the atomic operation."""
    labels: list["Block"]
    """A terminator's targets (a switch's default first), or a phi's predecessors."""
    indices: tuple[int, ...]
    """The member path of extractvalue and insertvalue."""
    element: Type
    """The type that a getelementptr steps over or an alloca holds."""
    callee: str
    """The symbol called, the quoted text of inline assembly, or "" for an indirect call."""
    constraints: str
    """Those of inline assembly, unquoted."""
    scope: str
    """The synchronization scope of a fence or atomic; "" is the whole system."""

    def __init__(
        self, opcode: str, name: str, text: str, block: "Block | None", parse: Callable[["Instruction"], None]
    ) -> None:
        self.opcode = opcode
        self.name = name
        self.text = text
        self.block = block
        self.index = 0
        self.tag = ""
        self._parse: Callable[[Instruction], None] | None = parse

    def __getattr__(self, attribute: str) -> Any:
        # Python comes here only for a slot that is still empty.
        parse, self._parse = self._parse, None
        if parse is None:
            raise AttributeError(attribute)
        self.type = self.element = VOID
        self.operands, self.keywords, self.labels, self.indices = [], [], [], ()
        self.callee = self.constraints = self.scope = ""
        parse(self)
        return getattr(self, attribute)

    def __repr__(self) -> str:
        return f"{self.name + ' = ' if self.name else ''}{self.opcode} {self.text}"


Value = Constant | GlobalRef | Argument | Instruction


@dataclass(eq=False, slots=True)
class Block:
    name: str
    instructions: list[Instruction] = field(default_factory=list, repr=False)

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list["Block"]:
        return self.terminator.labels


@dataclass(eq=False)
class Function:
    arguments: list[Argument]
    blocks: list[Block] = field(default_factory=list)


def constant_int(value: Value) -> int | None:
    """The value of an integer constant, signed, or None for anything else."""
    return value.number if isinstance(value, Constant) and value.kind == "int" else None


def is_undefined(value: Value) -> bool:
    return isinstance(value, Constant) and value.kind in ("undef", "poison")
