"""Kernels with every call inlined, each instruction still knowing where in the input it stood."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from irscan.ir.metadata import Metadata
from irscan.ir.model import Function, Instruction
from irscan.ir.module import Definition, Module
from irscan.ir.source import Place
from irscan.lowering.builder import Skeletons
from irscan.lowering.flatten import Pipeline, flatten, unpinned
from irscan.lowering.link import link, with_callees
from irscan.lowering.reducible import make_reducible
from irscan.lowering.skeleton import FUNCTION_PREFIX, Role


class _Frame(NamedTuple):
    """What one debug location of the flat function stands for."""

    stack: tuple[Place, ...]
    place: Place | None = None
    """The head of the stack, unless the instruction is not the input's, or LLVM has merged it with another."""
    callee: Definition | None = None
    """The function to which an adapter passes the call."""


class FlatKernel:
    """One kernel as a single function, in which every loop has one entry.

    The only calls left are recursive ones, those that patterns describe, and those whose callee the module lacks.
    """

    def __init__(self, definition: Definition, flat: Definition) -> None:
        self.definition = definition
        self.module = definition.module
        self._flat = flat
        self.size = flat.size
        self._tags: Metadata = flat.module.metadata
        self._frames: dict[str, _Frame] = {"": _Frame((), callee=definition)}

    @cached_property
    def function(self) -> Function:
        function = self.module.bodies.function(unpinned(self._flat.header + self._flat.body))
        make_reducible(function, self.module.types)
        return function

    def release(self) -> None:
        if function := vars(self).pop("function", None):
            function.release()

    def instructions(self) -> Iterator[Instruction]:
        for block in self.function.blocks:
            yield from block.instructions

    def stack(self, instruction: Instruction) -> tuple[Place, ...]:
        """Where an instruction stood, then each call that led there from the kernel."""
        return self._frame(instruction.tag and "!" + instruction.tag).stack

    def input_text(self, instruction: Instruction) -> str:
        """The instruction as it stands in the input, with its attributes and metadata."""
        place = self._frame(instruction.tag and "!" + instruction.tag).place
        return place.text if place else ""

    def places_asked_for(self) -> list[Place]:
        """Those in every stack that has been handed out."""
        return [frame.place for frame in self._frames.values() if frame.place]

    def function_named(self, name: str) -> Definition | None:
        """The input's function behind a callee or function pointer."""
        number = name.removeprefix(FUNCTION_PREFIX)
        return self.module.by_number[int(number)] if number.isdigit() else self.module.functions.get(name)

    def _frame(self, tag: str) -> _Frame:
        """A skeleton stands for many functions, so it takes the calls from the kernel down to tell which one runs."""
        if (known := self._frames.get(tag)) is None:
            position = self._tags.fields(tag)
            caller, line = self._frame(position.get("inlinedAt", "")), int(position.get("line", 0))
            role = Role(int(self._tags.fields(position["scope"]).get("line", 0)))
            running = caller.callee or _callee_at(caller.place)
            if role is Role.WRAPPER:
                known = _Frame(caller.stack, callee=running)
            elif role is Role.CHOICE:
                known = _Frame(caller.stack, callee=self.module.by_number[line - 1] if line else None)
            elif running and line:
                place = Place(running, line)
                known = _Frame((place, *caller.stack), place)
            else:
                known = _Frame(caller.stack)
            self._frames[tag] = known
        return known


def _callee_at(place: Place | None) -> Definition | None:
    return next(iter(place.function.callees_at(place.line)), None) if place else None


def flatten_kernels(kernels: Sequence[Definition], skeletons: Skeletons) -> list[FlatKernel]:
    """Flattens kernels together, so that what they share is simplified once. Each comes out as it would alone."""
    roots = {kernel: skeletons.of(kernel) for kernel in kernels}
    flat: dict[str, Definition] = {}
    for pipeline in Pipeline:
        if chosen := [root for root in dict.fromkeys(roots.values()) if Pipeline.for_kernel(root) is pipeline]:
            members = with_callees(chosen)
            functions = Module(flatten(link(members, skeletons), members, chosen, pipeline)).functions
            flat |= {root.name: functions[root.name] for root in chosen}
    return [FlatKernel(kernel, flat[root.name]) for kernel, root in roots.items()]
