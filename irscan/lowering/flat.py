"""Kernels with every call inlined, each instruction still knowing where in the input it stood."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

from irscan.ir.metadata import Metadata
from irscan.ir.model import Function, Instruction
from irscan.ir.module import Definition, Module
from irscan.ir.parser import parse_function
from irscan.ir.source import Place
from irscan.lowering.flatten import flatten
from irscan.lowering.skeleton import AGAIN, Recursions, Skeletons, skeleton_name

_PREFIX = "irscan."
_UNROLLING_DISTANCE = 2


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
        number = name.removeprefix(_PREFIX).removesuffix(AGAIN)
        return self.module.by_number[int(number)] if number.isdigit() else self.module.functions.get(name)


def _levels(kernels: Sequence[Definition], skeletons: Skeletons) -> tuple[dict[Definition, int], Recursions]:
    """The height of each function in the call graph, and the calls that close a cycle and so stay calls."""
    heights: dict[Definition, int] = {}
    recursions: Recursions = {}

    def visit(function: Definition) -> int:
        if function not in heights:
            heights[function] = -1
            targets = skeletons.of(function).references
            callees = [each for each in targets if isinstance(each, Definition) and skeletons.is_inlined(each)]
            if unfinished := [callee for callee in callees if heights.get(callee) == -1]:
                recursions[function] = unfinished
            heights[function] = max(map(visit, callees), default=-1) + 1 + bool(function.restrict_arguments)
        return heights[function]

    for kernel in kernels:
        visit(kernel)
    return heights, recursions


def _looping_helpers(heights: dict[Definition, int], skeletons: Skeletons) -> list[Definition]:
    """The functions that call nothing with an effect, and have a loop in them or a few calls down.

    A loop's trip count often shows only in a caller, as with the length of an initializer list.
    """
    distances: dict[Definition, float] = {}
    for function in sorted(heights, key=heights.__getitem__):
        callees = [each for each in skeletons.of(function).references if isinstance(each, Definition)]
        if skeletons.of(function).is_plain and all(
            each in distances or skeletons.is_harmless(each) for each in callees
        ):
            below = min((distances.get(each, math.inf) for each in callees), default=math.inf)
            distances[function] = 0 if function.may_loop else below + 1
    return [function for function, distance in distances.items() if distance <= _UNROLLING_DISTANCE]


def flatten_kernels(kernels: Sequence[Definition], skeletons: Skeletons) -> list[FlatKernel]:
    """Flattens kernels together, so that the functions they share are simplified once."""
    heights, recursions = _levels(kernels, skeletons)
    levels: list[list[str]] = [[] for _ in range(max(heights.values()) + 1)]
    for function, height in heights.items():
        levels[height].append(skeleton_name(function))
        if function.restrict_arguments:
            levels[height - 1].append(skeleton_name(function) + ".body")
    looping = set(map(skeleton_name, _looping_helpers(heights, skeletons)))
    names = [skeleton_name(kernel) for kernel in kernels]
    flattened = Module(
        flatten(skeletons.link(heights, recursions), [level for level in levels if level], names, looping)
    )
    return [FlatKernel(kernel, flattened) for kernel in kernels]
