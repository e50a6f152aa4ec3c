"""The record of one pass through a loop body, from which values are computed on demand."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from irscan.ir.model import Block, Instruction
from irscan.program.cfg import Loop
from irscan.symbolic.nodes import Guard
from irscan.symbolic.rounds import LaterRounds
from irscan.symbolic.substitution import Substitution


class Edge:
    __slots__ = ("frame", "guard", "source", "target")

    def __init__(self, source: Block, frame: "Frame", target: Block, guard: Guard) -> None:
        self.source = source
        self.frame = frame
        self.target = target
        self.guard = guard


@dataclass(eq=False, slots=True)
class Summary:
    """The run of the iteration that stands for all the later ones of a loop."""

    rounds: LaterRounds
    events: range = range(0)
    """Where it lies in the trace."""
    leaving: Substitution | None = None
    """If threads leave the loop in different rounds, turns its values into those that each takes along."""


class Frame:
    """One iteration of `loop`; the outermost frame is the kernel's body."""

    __slots__ = ("entered", "exits", "incoming", "loop", "parent", "previous", "repeated", "summary", "values")

    def __init__(self, loop: Loop, parent: "Frame | None" = None, previous: "Frame | None" = None) -> None:
        self.loop = loop
        self.parent = parent
        self.previous = previous
        self.summary: Summary | None = None
        """Set if it stands for every iteration after `previous`."""
        self.incoming: dict[Block, list[Edge]] = {}
        self.entered: dict[Block, tuple[int, Guard]] = {}
        """When each block ran, and for whom."""
        self.exits: dict[Loop, list[Edge]] = {}
        self.values: dict[object, Any] = {}
        self.repeated: dict[object, Any] | None = None
        """The values that this round of the loop has in every run of it. Those runs share the dictionary."""

    def share_values(self, repeated: dict[object, Any]) -> None:
        self.repeated = repeated
        self.values.update(repeated)

    @property
    def is_summary(self) -> bool:
        return self.summary is not None

    def outwards(self) -> Iterator["Frame"]:
        """This frame and those around it."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    def time(self, instruction: Instruction) -> int:
        assert instruction.block is not None
        return self.entered[instruction.block][0] + instruction.index

    def guard(self, instruction: Instruction) -> Guard:
        assert instruction.block is not None
        return self.entered[instruction.block][1]
