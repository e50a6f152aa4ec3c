"""The record of one pass through a loop body, from which values are computed on demand."""

from dataclasses import dataclass, field
from typing import Any

from irscan.ir.model import Block, Instruction
from irscan.program.cfg import Loop
from irscan.symbolic.nodes import Guard


@dataclass(slots=True)
class Edge:
    source: Block
    frame: "Frame"
    target: Block
    guard: Guard


@dataclass(eq=False, slots=True)
class Frame:
    """One iteration of `loop`; the outermost frame is the kernel's body."""

    loop: Loop
    parent: "Frame | None" = None
    previous: "Frame | None" = None
    is_summary: bool = False
    """Whether it stands for every iteration after `previous`."""
    incoming: dict[Block, list[Edge]] = field(default_factory=dict)
    entered: dict[Block, tuple[int, Guard]] = field(default_factory=dict)
    """When each block ran, and for whom."""
    exits: dict[Loop, list[Edge]] = field(default_factory=dict)
    values: dict[Any, Any] = field(default_factory=dict)

    def time(self, instruction: Instruction) -> int:
        assert instruction.block is not None
        return self.entered[instruction.block][0] + instruction.index

    def guard(self, instruction: Instruction) -> Guard:
        assert instruction.block is not None
        return self.entered[instruction.block][1]
