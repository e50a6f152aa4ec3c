"""Which operations may be in flight where, whatever the branch conditions are.

Compilers place their waits by the same reasoning, so their code leaves no suspect here, and only suspects are worth
the search for a feasible path.
"""

from dataclasses import dataclass, field

from irscan.machine.graph import Block, Graph
from irscan.machine.instructions import Instruction, Operation
from irscan.machine.isa import Queue
from irscan.program.solver import solve

_Ages = dict[tuple[Instruction, Queue], int]
"""For each operation in flight, how many younger ones its queue holds at least."""


@dataclass
class Suspects:
    uses: dict[Instruction, dict[Instruction, Block | None]] = field(default_factory=dict)
    """For each load, the instructions that may touch its result too early, with their block if it holds both."""
    at_barriers: set[Instruction] = field(default_factory=set)
    """The writes of LDS that may be in flight when their wave arrives at a barrier."""
    at_reads: set[Instruction] = field(default_factory=set)
    """The copies into LDS that may be in flight when their own wave reads LDS."""


def is_retired(queue: Queue, age: int, counter: str, leave: int) -> bool:
    """Whether a wait completes an operation that has `age` younger ones in its queue."""
    return queue.counter == counter and age >= leave


def touched(load: Operation, user: Operation) -> int:
    """The registers of an unfinished load that `user` must not read or write yet."""
    written = user.writes
    if user.form.queues[:1] == load.form.queues[:1] and load.form.queues[0].order:
        # The later result lands later.
        written = 0
    registers = load.writes & (user.reads | written)
    if registers and "_d16" in load.form.name and _uses_other_half(load, user):
        return 0
    return registers


def _uses_other_half(load: Operation, user: Operation) -> bool:
    other = "l" if "_hi" in load.form.name else "h"
    name = user.form.name
    if "_d16" in name:
        return ("h" if "_hi" in name else "l") == other
    if user.form.access == "write" and name.endswith(("8", "16", "byte", "short")):
        return other == "l"
    operands = [each for part in user.parts for each in (*part.results, *part.sources) if each.mask & load.writes]
    return all(operand.half == other for operand in operands)


def find_suspects(graph: Graph) -> Suspects:
    suspects = Suspects()

    def transfer(block: Block, ages: _Ages) -> _Ages:
        leaving = _Flight(ages, suspects).through(block)
        # The calling convention has a callee wait for everything, on entry and before it returns.
        return {} if block.calls_unknown else leaving

    solve(graph.order, lambda block: block.successors, {graph.entry: _Ages()}, transfer, _youngest)
    return suspects


def _youngest(first: _Ages, second: _Ages) -> _Ages:
    younger = {key: age for key, age in second.items() if age < first.get(key, age + 1)}
    return first | younger if younger else first


class _Flight:
    """The operations in flight within one block, each with the time on its queue's clock at which it was issued."""

    def __init__(self, ages: _Ages, suspects: Suspects) -> None:
        self._suspects = suspects
        self._issued = {key: -age for key, age in ages.items()}
        self._clocks: dict[Queue, int] = {}
        self._own: set[Instruction] = set()
        self._registers = 0
        self._has_copies = False
        self._summarize()

    def through(self, block: Block) -> _Ages:
        for instruction in block.run.instructions:
            operation = instruction.operation
            if self._registers & (operation.reads | operation.writes):
                self._note_use(instruction, block)
            if operation.is_plain:
                continue
            form = operation.form
            if form.queues:
                if self._has_copies and form.reads_lds:
                    self._suspects.at_reads.update(each for each, _ in self._ages() if each.operation.form.copy)
                self._issue(instruction)
            elif operation.drains:
                self._drain(operation)
            elif form.barrier in ("barrier", "signal"):
                self._suspects.at_barriers.update(each for each, queue in self._ages() if _holds_lds(each, queue))
        return self._ages()

    def _ages(self) -> _Ages:
        clocks = self._clocks
        return {key: age for key, at in self._issued.items() if (age := clocks.get(key[1], 0) - at) < key[1].capacity}

    def _summarize(self) -> None:
        self._registers, self._has_copies = 0, False
        for (_, operation), queue in self._issued:
            if queue == operation.form.queues[0]:
                self._registers |= operation.writes
            if operation.form.copy:
                self._has_copies = True

    def _issue(self, instruction: Instruction) -> None:
        operation = instruction.operation
        for queue in operation.form.queues:
            now = self._clocks[queue] = self._clocks.get(queue, 0) + 1 if queue.order else 0
            if (operation.writes and queue == operation.form.queues[0]) or _holds_lds(instruction, queue):
                self._issued[instruction, queue] = now
        self._own.add(instruction)
        self._registers |= operation.writes
        if operation.form.copy:
            self._has_copies = True
        # Without this, a long run with no wait would take quadratic time.
        if not len(self._own) % 64:
            self._keep(self._ages())

    def _drain(self, operation: Operation) -> None:
        ages = self._ages()
        for counter, leave in operation.drains:
            ages = {key: age for key, age in ages.items() if not is_retired(key[1], age, counter, leave)}
        self._keep(ages)

    def _keep(self, ages: _Ages) -> None:
        if len(ages) < len(self._issued):
            self._issued = {key: self._issued[key] for key in ages}
            self._summarize()

    def _note_use(self, user: Instruction, block: Block) -> None:
        registers = user.operation.reads | user.operation.writes
        for (load, queue), at in self._issued.items():
            if not load.operation.writes & registers or queue != load.operation.form.queues[0]:
                continue
            if self._clocks.get(queue, 0) - at < queue.capacity and touched(load.operation, user.operation):
                self._suspects.uses.setdefault(load, {})[user] = block if load in self._own else None


def _holds_lds(instruction: Instruction, queue: Queue) -> bool:
    form = instruction.operation.form
    return form.writes_lds and queue == form.queues[-1]
