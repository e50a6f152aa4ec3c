"""A function's control flow graph and its loop nest."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from irscan.core.errors import UnsupportedError
from irscan.ir.model import Block, Function, Instruction


@dataclass(eq=False)
class Loop:
    """A natural loop, or the whole function when `parent` is None."""

    header: Block
    blocks: set[Block]
    parent: "Loop | None" = None
    steps: list["Block | Loop"] = field(default_factory=list)
    """The loop's own blocks and its inner loops, each after all that can lead to it within one iteration."""

    def child_holding(self, inner: "Loop") -> "Loop":
        while inner.parent is not self:
            assert inner.parent is not None
            inner = inner.parent
        return inner


class Cfg:
    """`order` is the reverse postorder of the blocks that the entry reaches."""

    def __init__(self, function: Function) -> None:
        self.entry = function.blocks[0]
        self.order = _reverse_postorder(self.entry)
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in dict.fromkeys(block.successors):
                self.predecessors[successor].append(block)
        self.body = Loop(self.entry, set(self.order))
        self.loop_of = dict.fromkeys(self.order, self.body)
        rank = {block: position for position, block in enumerate(self.order)}
        for block in self.order:
            if latches := [other for other in self.predecessors[block] if rank[other] >= rank[block]]:
                outer = self.loop_of[block]
                loop = Loop(block, self._loop_blocks(block, latches), outer)
                outer.steps.append(loop)
                self.loop_of.update(dict.fromkeys(loop.blocks, loop))
            self.loop_of[block].steps.append(block)

    @cached_property
    def dead_ends(self) -> set[Block]:
        """The blocks from which every path ends the program, as a failed assertion does."""
        found: set[Block] = set()
        for block in reversed(self.order):
            if block.terminator.opcode != "ret" and found.issuperset(block.successors):
                found.add(block)
        return found

    def _loop_blocks(self, header: Block, latches: list[Block]) -> set[Block]:
        blocks, pending = {header}, list(latches)
        while pending:
            block = pending.pop()
            if block is self.entry:
                raise UnsupportedError("a loop has more than one entry")
            if block not in blocks:
                blocks.add(block)
                pending += self.predecessors[block]
        return blocks


def end_block_after(call: Instruction, opcode: Literal["ret", "unreachable"]) -> None:
    """Makes a call that never returns end its block. Front ends carry on after a trap as if it returned."""
    block = call.block
    assert block is not None
    terminator = Instruction(opcode, "", "", block, lambda _: None)
    terminator.index, terminator.tag = call.index + 1, call.tag
    if len(block.instructions) != call.index + 2 or block.terminator.opcode != opcode:
        block.instructions[call.index + 1 :] = [terminator]


def _reverse_postorder(entry: Block) -> list[Block]:
    # Successors are visited last first, so that the result follows the order of the source.
    finished, seen, stack = [], {entry}, [(entry, list(entry.successors))]
    while stack:
        block, unvisited = stack[-1]
        if not unvisited:
            finished.append(block)
            stack.pop()
        elif (successor := unvisited.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, list(successor.successors)))
    return finished[::-1]
