"""The plain form of a function that `irscan.lowering.flatten` inlines.

A skeleton keeps the data flow and drops whatever would let LLVM change the evidence: attributes, metadata and the
meaning of intrinsics. Three things are added. Each noalias parameter passes through a marker call, and another marks
the end of its function. Each divisor is shown to a marker before LLVM can fold the division away. And the line number
of each instruction's debug location is its line in the input, so that inlining itself records where it came from.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from irscan.ir.module import Definition, Variable

RESTRICT, LEAVE, DIVISOR, SCOPE = "irscan.restrict", "irscan.leave", "irscan.divisor", "irscan.scope"
WATCH, ASSUME = "irscan.watch", "irscan.assume"
COPY_INTRINSICS = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
FUNCTION_PREFIX = "irscan."
"""With its number, names a function of the input that stays a call or is used as a pointer."""
VARIADIC_BUFFER, COPY_VA_LIST = "%irscan.variadic", "irscan.va_copy"
PIN_START, PIN_END = "\1", "\2"
"""They stand where a plain load or store would say that it is atomic."""
_FIRST_SCOPE = 4


class Role(IntEnum):
    """What the line numbers in a skeleton mean. Its debug scope carries this in place of a line."""

    BODY = 0
    """They are the lines of the function that was called."""
    WRAPPER = 1
    """Nothing: it passes the call on."""
    CHOICE = 2
    """Each is one more than the number of the function that it calls."""


class CallPolicy(Protocol):
    """How calls to a function are to be treated."""

    def is_described(self, function: Definition) -> bool:
        """Whether patterns give the function a meaning, in which case its body is left out."""

    def is_pure(self, function: Definition) -> bool:
        """Whether a call that is not inlined may be deleted when its result is unused."""

    def is_watched(self, function: Definition) -> bool:
        """Whether a path rule asks about calls to it, which then leave a marker where they are inlined."""


@dataclass(eq=False)
class Skeleton:
    """Stands for all the functions that differ from each other only in names, as most instances of a template do."""

    number: int
    digest: str
    """The same in every module that has such a function."""
    text: str = ""
    size: int = 0
    """The number of its lines."""
    inlined_size: int = 0
    """The number of its lines once every call is inlined, if nothing were simplified."""
    callees: dict["Skeleton", int] = field(default_factory=dict)
    """With the number of calls to each."""
    declared: dict[Definition | Variable, None] = field(default_factory=dict)
    """The variables that it names, and the functions that are not inlined."""
    types: set[str] = field(default_factory=set)
    height: int = 0
    """In the call graph."""
    is_plain: bool = True
    """Whether it and its callees have nothing but arithmetic, accesses and copies."""
    loop_distance: int | None = None
    """How many calls down the nearest loop is."""
    struct_moves: int = 0
    """How many instructions handle a struct as a value, once every call is inlined."""
    has_choice: bool = False
    """Whether it or a callee calls through a pointer."""

    @property
    def name(self) -> str:
        return f"irscan.s{self.number}"

    def calls(self, callee: "Skeleton") -> None:
        self.callees[callee] = self.callees.get(callee, 0) + 1
        self.inlined_size += callee.inlined_size
        self.height = max(self.height, callee.height + 1)
        self.struct_moves += callee.struct_moves
        self.is_plain &= callee.is_plain
        self.has_choice |= callee.has_choice
        if callee.loop_distance is not None and (
            self.loop_distance is None or callee.loop_distance < self.loop_distance
        ):
            self.loop_distance = callee.loop_distance + 1

    def location(self, line: int) -> str:
        return f", !dbg !DILocation(line: {line}, scope: !{_FIRST_SCOPE + self.number})"

    def define(self, result: str, parameters: list[str], body: list[str], role: Role) -> None:
        scope = f"!{_FIRST_SCOPE + self.number}"
        fields = f"line: {role.value}, file: !1, unit: !0, spFlags: DISPFlagDefinition, type: !3"
        header = f"define internal {result} @{self.name}({', '.join(parameters)}) !dbg {scope} {{"
        self.text = "\n".join([header, *body, "}", f"{scope} = distinct !DISubprogram({fields})"])
        self.size = len(body)
        self.inlined_size += self.size


def declared_name(target: Definition | Variable) -> str:
    if isinstance(target, Variable) or target.name.startswith(COPY_INTRINSICS):
        return target.name
    return f"{FUNCTION_PREFIX}{target.number}"
