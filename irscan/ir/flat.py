"""Kernels with every call inlined, each instruction still knowing where in the input it stood."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from irscan.ir.metadata import Metadata
from irscan.ir.model import Function, Instruction
from irscan.ir.module import Definition, Module
from irscan.ir.parser import parse_function
from irscan.ir.skeleton import Skeletons, skeleton_name
from irscan.ir.source import Place
from irscan.llvm.flatten import flatten

_PREFIX = "irscan."


class FlatKernel:
    """One kernel as a single function. Recursive and indirect calls are the only ones left to follow."""

    def __init__(self, definition: Definition, flattened: Module) -> None:
        self.definition = definition
        self.module = definition.module
        self._text = flattened.functions[skeleton_name(definition)]
        self.size = self._text.size
        self._tags: Metadata = flattened.metadata
        self._stacks: dict[str, tuple[Place, ...]] = {"": ()}

    @cached_property
    def function(self) -> Function:
        return parse_function(self._text.lines, self.module.types)

    def instructions(self) -> Iterator[Instruction]:
        for block in self.function.blocks:
            yield from block.instructions

    def stack(self, instruction: Instruction) -> tuple[Place, ...]:
        """Where an instruction stood, then each call that led there from the kernel."""
        return self._stack(instruction.tag and "!" + instruction.tag)

    def _stack(self, tag: str) -> tuple[Place, ...]:
        if tag not in self._stacks:
            position = self._tags.fields(tag)
            callers = self._stack(position.get("inlinedAt", ""))
            self._stacks[tag] = (place, *callers) if (place := self._place(position)) else callers
        return self._stacks[tag]

    def _place(self, position: dict[str, str]) -> Place | None:
        line = int(position.get("line", 0))
        if not line:
            return None
        return Place(self.module.by_number[int(self._tags.fields(position["scope"]).get("line", 0))], line)

    def input_text(self, instruction: Instruction) -> str:
        """The instruction as it stands in the input, with its attributes and metadata."""
        place = self._place(self._tags.fields("!" + instruction.tag))
        return place.text if place else ""

    def function_named(self, name: str) -> Definition | None:
        """The input's function behind a callee or function pointer."""
        number = name.removeprefix(_PREFIX)
        return self.module.by_number[int(number)] if number.isdigit() else self.module.functions.get(name)


def _levels(kernels: Sequence[Definition], skeletons: Skeletons) -> dict[Definition, int]:
    """The height of each function in the call graph; -1 for one that closes a cycle and so stays a call."""
    heights: dict[Definition, int] = {}
    recursive: set[Definition] = set()

    def visit(function: Definition) -> int:
        if function in heights:
            if heights[function] < 0:
                recursive.add(function)
            return heights[function]
        heights[function] = -1
        targets = skeletons.of(function).references
        below = [visit(callee) for callee in targets if isinstance(callee, Definition) and skeletons.is_inlined(callee)]
        heights[function] = max(below, default=-1) + 1 + bool(function.restrict_arguments)
        return heights[function]

    for kernel in kernels:
        visit(kernel)
    return heights | dict.fromkeys(recursive, -1)


def flatten_kernels(kernels: Sequence[Definition], skeletons: Skeletons) -> list[FlatKernel]:
    """Flattens kernels together, so that the functions they share are simplified once."""
    heights = _levels(kernels, skeletons)
    levels: list[list[str]] = [[] for _ in range(max(heights.values()) + 1)]
    for function, height in heights.items():
        if height >= 0:
            levels[height].append(skeleton_name(function))
            if function.restrict_arguments:
                levels[height - 1].append(skeleton_name(function) + ".body")
    names = [skeleton_name(kernel) for kernel in kernels]
    flattened = Module(flatten(skeletons.link(heights), [level for level in levels if level], names))
    return [FlatKernel(kernel, flattened) for kernel in kernels]
