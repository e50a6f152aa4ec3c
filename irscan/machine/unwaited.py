"""Finds the paths on which a register is touched before the load that fills it has been waited for."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from irscan.machine.counters import is_retired, touched
from irscan.machine.graph import Block
from irscan.machine.instructions import Instruction
from irscan.machine.isa import Queue
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.registers import EXEC_PAIR, VECTOR_REGISTERS
from irscan.machine.search import Here, Witness


class _Load(NamedTuple):
    instruction: Instruction
    younger: int = 0
    """The operations in its queue that were issued after it."""
    has_same_lanes: bool = True
    """The lane mask has not been written since."""

    @property
    def queue(self) -> Queue:
        return self.instruction.operation.form.queues[0]


_InFlight = tuple[_Load, ...]
"""Suspect loads, oldest first."""


@dataclass(frozen=True)
class EarlyUse:
    load: Instruction
    user: Instruction
    registers: int
    is_read: bool
    """Otherwise they are written, and the load may land on top."""
    has_same_lanes: bool
    younger: int | None
    """The highest count that covers the load, if a path has been followed."""
    witness: Witness


@dataclass
class EarlyUses:
    found: list[EarlyUse] = field(default_factory=list)
    open: list[Instruction] = field(default_factory=list)
    """Loads for which not all paths were followed."""


def early_uses(code: KernelCode) -> EarlyUses:
    if not (suspects := code.suspects.uses):
        return EarlyUses()
    watch = _Loads(code)
    is_complete = code.follow(watch)
    result = EarlyUses(list(watch.best.values()))
    for load, users in suspects.items():
        if is_complete or load in watch.best:
            continue
        # With no branch between the two, only reaching them is in question.
        reads = (each for each, block in users.items() if block and each.operation.reads & load.operation.writes)
        if user := next(reads, None):
            registers = user.operation.reads & load.operation.writes
            witness = Witness(None, Doubt.NONE, code.workgroup.all_waves)
            result.found.append(EarlyUse(load, user, registers, True, False, None, witness))
        else:
            result.open.append(load)
    return EarlyUses(_first_of_each_run(code, result.found), result.open)


def _first_of_each_run(code: KernelCode, uses: list[EarlyUse]) -> list[EarlyUse]:
    """One wait that is missing leaves a whole batch of loads in flight."""
    users = {use.user for use in uses}
    runs = dict.fromkeys(block.run for block in code.graph.order)
    run_of = {each: run for run in runs for each in run.instructions if each in users}
    firsts: dict[object, EarlyUse] = {}
    for use in sorted(uses, key=lambda use: (_weakness(use), use.user.address, use.load.address)):
        firsts.setdefault((run_of[use.user], _Load(use.load).queue), use)
    return list(firsts.values())


class _Loads:
    start: _InFlight = ()
    forgets = True

    def __init__(self, code: KernelCode) -> None:
        self._suspects = code.suspects.uses
        self.goals: Collection[Instruction] = {user for users in self._suspects.values() for user in users}
        self._queues = {_Load(load).queue for load in self._suspects}
        self._unknown_calls = set(code.unknown_calls)
        self._is_read_later = cache(_is_read_later)
        self.best: dict[Instruction, EarlyUse] = {}

    def needs(self, instruction: Instruction) -> int | None:
        operation = instruction.operation
        matters = operation.drains or operation.writes & EXEC_PAIR or not self._queues.isdisjoint(operation.form.queues)
        return 0 if matters or instruction in self.goals or instruction in self._unknown_calls else None

    def step(self, state: _InFlight, instruction: Instruction, here: Here) -> _InFlight:
        operation = instruction.operation
        if here.calls_unknown(instruction):
            return ()
        if instruction in self.goals:
            state = tuple(load for load in state if not self._is_used(load, instruction, here))
        if operation.writes & EXEC_PAIR:
            state = tuple(load._replace(has_same_lanes=False) for load in state)
        for counter, leave in operation.drains:
            state = tuple(load for load in state if not is_retired(load.queue, load.younger, counter, leave))
        for queue in operation.form.queues:
            if queue.order:
                aged = (load._replace(younger=load.younger + 1) if load.queue == queue else load for load in state)
                state = tuple(load for load in aged if load.younger < load.queue.capacity)
        if instruction in self._suspects and not self._is_settled(instruction):
            state = (*(load for load in state if load.instruction != instruction), _Load(instruction))
        return state

    def _is_settled(self, load: Instruction) -> bool:
        return load in self.best and _weakness(self.best[load]) == (False, False)

    def _is_used(self, load: _Load, user: Instruction, here: Here) -> bool:
        """Whether this path has no more to say about the load."""
        if user not in self._suspects[load.instruction]:
            return False
        registers = touched(load.instruction.operation, user.operation)
        read = registers & user.operation.reads
        if not read and not self._is_read_later(registers, user, here.block):
            return False
        has_same_lanes = load.has_same_lanes or not registers & VECTOR_REGISTERS
        use = EarlyUse(
            load.instruction, user, read or registers, bool(read), has_same_lanes, load.younger, here.witness
        )
        self.best[load.instruction] = min(self.best.get(load.instruction, use), use, key=_weakness)
        return bool(read) or has_same_lanes or registers == load.instruction.operation.writes


def _weakness(use: EarlyUse) -> tuple[bool, bool]:
    return not use.is_read and not use.has_same_lanes, use.witness.doubt > Doubt.DATA


def _is_read_later(registers: int, writer: Instruction, block: Block) -> bool:
    instructions = block.run.instructions
    pending = [(block, instructions[instructions.index(writer) + 1 :], registers)]
    seen: set[tuple[Block, int]] = set()
    while pending:
        block, instructions, registers = pending.pop()
        for _, operation in instructions:
            if operation.reads & registers:
                return True
            registers &= ~operation.writes
            if not registers:
                break
        else:
            unseen = [each for each in block.successors if (each, registers) not in seen]
            seen.update((each, registers) for each in unseen)
            pending += [(each, each.run.instructions, registers) for each in unseen]
    return False
