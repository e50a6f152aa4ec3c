"""The source positions of a flattened kernel's instructions, as users would name them."""

import re
from dataclasses import replace

from irscan.core.findings import Location
from irscan.ir.model import Instruction
from irscan.ir.source import Place
from irscan.lowering.flat import FlatKernel

# Functions that stand for one operation, so that their caller is the place of interest.
_PRIMITIVE = re.compile(r"(?:^|::)(?:__\w+|(?:a|(?:un)?safeA)tomic\w*|operator(?:[-+*/|&^]?=|\[\])|nontemporal_\w+)$")
_SYNCHRONIZER = re.compile(r"(?:sync|barrier|fence|wait|arrive)\w*$", re.IGNORECASE)
_WRAPPER_LINES = 40


class Places:
    def __init__(self, kernel: FlatKernel) -> None:
        self._kernel = kernel
        self._own: dict[Instruction, Location] = {}
        self.definition = Place(kernel.definition, 0).frames[0]
        """Where the kernel itself is defined."""

    def frames(self, instruction: Instruction) -> list[Location]:
        """Where the instruction stands, then each call that leads there; wrappers such as `__syncthreads` left out."""
        frames = [(frame, place) for place in self._kernel.stack(instruction) for frame in place.frames]
        is_sync = instruction.opcode in ("call", "fence")
        while len(frames) > 1 and _is_wrapper(*frames[0], is_sync):
            del frames[0]
        return [frame for frame, _ in frames] or [self.definition]

    def of(self, instruction: Instruction) -> Location:
        """Each instruction has an object of its own, by which pictures tell apart those that share a place."""
        if instruction not in self._own:
            self._own[instruction] = replace(self.frames(instruction)[0])
        return self._own[instruction]

    def parting(self, first: Instruction, second: Instruction) -> tuple[Location, Location]:
        """The two places in the innermost function that both instructions are called from."""
        ours, theirs = self.frames(first), self.frames(second)
        while len(ours) > 1 and len(theirs) > 1 and _position(ours[-1]) == _position(theirs[-1]):
            del ours[-1], theirs[-1]
        return ours[-1], theirs[-1]


def _position(location: Location) -> tuple[object, ...]:
    return (location.file, location.line, location.column) if location.file else (location.function, location.ir)


def _is_wrapper(frame: Location, place: Place, is_sync: bool) -> bool:
    if _PRIMITIVE.search(frame.function):
        return True
    was_inlined = frame is not place.frames[-1]
    is_small = was_inlined or place.function.size <= _WRAPPER_LINES
    return is_sync and is_small and bool(_SYNCHRONIZER.search(frame.function))
