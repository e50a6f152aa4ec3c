"""Finds the instructions whose results a branch or a watched instruction needs, so that no other is executed."""

from collections.abc import Callable
from typing import NamedTuple

from irscan.machine.graph import Block, Graph
from irscan.machine.instructions import Instruction
from irscan.machine.listing import Run
from irscan.machine.registers import BARRIERS_PASSED, EXEC_PAIR, VCC_PAIR, VECTOR_REGISTERS
from irscan.program.solver import solve

Needs = Callable[[Instruction], int | None]
"""The registers that an analysis looks at before an instruction; None if it does not look at the instruction."""

_ALWAYS_LIVE = EXEC_PAIR | 1 << BARRIERS_PASSED


class Step(NamedTuple):
    instruction: Instruction
    is_watched: bool
    needed: int
    """Those of its results that matter."""


class _Liveness(NamedTuple):
    live: int
    shared: int = 0
    """The vector registers that were live where lanes were last switched: a write may leave some lanes as they are."""
    written: int = 0
    """Those of them for which such a write has been met."""


class Slice:
    def __init__(self, graph: Graph, needs: Needs) -> None:
        self._watched = {each: registers for each in graph.instructions if (registers := needs(each)) is not None}
        self._through: dict[tuple[Run, _Liveness], tuple[_Liveness, list[Step]]] = {}
        self._after = solve(
            graph.order[::-1],
            graph.predecessors.__getitem__,
            dict.fromkeys(graph.order, _Liveness(_ALWAYS_LIVE)),
            lambda block, after: self._back(block.run, after)[0],
            lambda first, second: _Liveness(*(a | b for a, b in zip(first, second, strict=True))),
        )

    def live_in(self, block: Block) -> int:
        return self._back(block.run, self._after[block])[0].live

    def steps(self, block: Block) -> list[Step]:
        return self._back(block.run, self._after[block])[1]

    def _back(self, run: Run, after: _Liveness) -> tuple[_Liveness, list[Step]]:
        if known := self._through.get((run, after)):
            return known
        (live, shared, written), steps, watched = after, [], self._watched
        if run.instructions[-1].operation.form.condition:
            live |= run.instructions[-1].operation.reads
        for instruction in reversed(run.instructions):
            operation = instruction.operation
            if needed := operation.writes & live:
                written |= needed & shared
                live = live & ~(needed & ~shared) | _ALWAYS_LIVE
                if not operation.form.queues or operation.form.name.startswith("s_"):
                    live |= operation.reads
                if len(operation.parts) > 1:
                    live |= VCC_PAIR
                if needed & EXEC_PAIR:
                    shared, written = live & VECTOR_REGISTERS & ~written, 0
            if instruction in watched:
                live |= watched[instruction]
                steps.append(Step(instruction, True, needed))
            elif needed:
                steps.append(Step(instruction, False, needed))
        result = self._through[run, after] = _Liveness(live, shared, written), steps[::-1]
        return result
