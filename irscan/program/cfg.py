"""A function's control flow graph and its loop nest."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from irscan.core.errors import UnsupportedError
from irscan.ir.model import Block, Function, Instruction

_Node = TypeVar("_Node", bound=Hashable)


@dataclass(eq=False)
class Loop:
    """A natural loop, or the whole function when `parent` is None."""

    header: Block
    blocks: set[Block]
    parent: "Loop | None" = None
    steps: list["Block | Loop"] = field(default_factory=list)
    """The loop's own blocks and its inner loops, each after all that can lead to it within one iteration."""

    @property
    def is_inner(self) -> bool:
        """Whether it lies within another loop, and so may run several times."""
        return self.parent is not None and self.parent.parent is not None

    def child_holding(self, inner: "Loop") -> "Loop":
        while inner.parent is not self:
            assert inner.parent is not None
            inner = inner.parent
        return inner


class Cfg:
    """`order` is the reverse postorder of the blocks that the entry reaches."""

    def __init__(self, function: Function) -> None:
        self.entry = function.blocks[0]
        self.order = reverse_postorder(self.entry, lambda block: block.successors)
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in dict.fromkeys(block.successors):
                self.predecessors[successor].append(block)
        self.body = Loop(self.entry, set(self.order))
        self.loop_of = dict.fromkeys(self.order, self.body)
        self.rank = rank = {block: position for position, block in enumerate(self.order)}
        for block in self.order:
            if latches := [other for other in self.predecessors[block] if rank[other] >= rank[block]]:
                outer = self.loop_of[block]
                loop = Loop(block, self._loop_blocks(block, latches), outer)
                outer.steps.append(loop)
                self.loop_of.update(dict.fromkeys(loop.blocks, loop))
            self.loop_of[block].steps.append(block)
        self.dead_ends: set[Block] = set()
        """The blocks from which every path ends the program, as a failed assertion does."""
        for block in reversed(self.order):
            if block.terminator.opcode != "ret" and self.dead_ends.issuperset(block.successors):
                self.dead_ends.add(block)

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
    if len(block.instructions) != call.index + 2 or block.terminator.opcode != opcode:
        del block.instructions[call.index + 1 :]
        block.add(opcode).tag = call.tag


def reverse_postorder(entry: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    # Successors are visited last first, so that the result follows the order of the source.
    finished, seen, stack = [], {entry}, [(entry, list(successors(entry)))]
    while stack:
        node, unvisited = stack[-1]
        if not unvisited:
            finished.append(node)
            stack.pop()
        elif (successor := unvisited.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, list(successors(successor))))
    return finished[::-1]
