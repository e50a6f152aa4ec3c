"""Values, instructions, blocks and functions."""

from dataclasses import dataclass, field
from typing import Final, Literal

from irscan.ir.types import VOID, Type

_NO_WORDS: Final[list[str]] = []
_NO_VALUES: Final[list["Value"]] = []
_NO_BLOCKS: Final[list["Block"]] = []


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

    Operand order is LLVM's, except that a call's operands are its arguments alone. Instructions share their lists,
    so these are replaced and never changed.
    """

    __slots__ = (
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

    def __init__(self, opcode: str, name: str, text: str, block: "Block | None") -> None:
        self.opcode = opcode
        self.name = name
        self.text = text
        self.block = block
        self.index = 0
        self.tag = ""
        self.type: Type = VOID
        self.operands = _NO_VALUES
        self.keywords = _NO_WORDS
        """Flags, the comparison predicate, `volatile`, `atomic`, orderings and the atomic operation."""
        self.labels = _NO_BLOCKS
        """A terminator's targets (a switch's default first), or a phi's predecessors."""
        self.indices: tuple[int, ...] = ()
        """The member path of extractvalue and insertvalue."""
        self.element: Type = VOID
        """The type that a getelementptr steps over or an alloca holds."""
        self.callee = ""
        """The symbol called, the quoted text of inline assembly, or "" for an indirect call."""
        self.constraints = ""
        """Those of inline assembly, unquoted."""
        self.scope = ""
        """The synchronization scope of a fence or atomic; "" is the whole system."""

    def take_form_of(self, other: "Instruction") -> None:
        """All that its text says, but for the operands and labels."""
        self.opcode = other.opcode
        self.type = other.type
        self.keywords = other.keywords
        self.indices = other.indices
        self.element = other.element
        self.callee = other.callee
        self.constraints = other.constraints
        self.scope = other.scope

    def __repr__(self) -> str:
        return f"{self.name + ' = ' if self.name else ''}{self.opcode} {self.text}"


Value = Constant | GlobalRef | Argument | Instruction


class Block:
    __slots__ = ("instructions", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.instructions: list[Instruction] = []

    def __repr__(self) -> str:
        return f"%{self.name}"

    def add(self, opcode: str, name: str = "", text: str = "") -> Instruction:
        instruction = Instruction(opcode, name, text, self)
        instruction.index = len(self.instructions)
        self.instructions.append(instruction)
        return instruction

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> list["Block"]:
        return self.instructions[-1].labels


@dataclass(eq=False)
class Function:
    arguments: list[Argument]
    blocks: list[Block] = field(default_factory=list)

    def release(self) -> None:
        """Cuts the cycles between blocks and instructions, which is cheaper than having them collected."""
        for block in self.blocks:
            for instruction in block.instructions:
                instruction.operands = []
            block.instructions.clear()


def constant_int(value: Value) -> int | None:
    """The value of an integer constant, signed, or None for anything else."""
    return value.number if isinstance(value, Constant) and value.kind == "int" else None


def is_undefined(value: Value) -> bool:
    return isinstance(value, Constant) and value.kind in ("undef", "poison")
