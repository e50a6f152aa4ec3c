"""Finds the paths on which a register is touched before the load that fills it has been waited for."""

from dataclasses import dataclass, field

from irscan.machine.counters import is_retired, touched
from irscan.machine.instructions import Instruction
from irscan.machine.isa import Queue
from irscan.machine.kernel import KernelCode
from irscan.machine.paths import Doubt
from irscan.machine.search import Here, Witness

_InFlight = tuple[tuple[Instruction, int], ...]
"""Suspect loads, oldest first, each with the number of younger operations in its queue."""


@dataclass(frozen=True)
class EarlyUse:
    load: Instruction
    user: Instruction
    registers: int
    is_read: bool
    """Otherwise they are written, and the load may land on top."""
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
        if user := next((each for each, block in users.items() if block), None):
            result.found.append(_use(load, user, None, Witness(None, Doubt.NONE, code.workgroup.all_waves)))
        else:
            result.open.append(load)
    return result


def _use(load: Instruction, user: Instruction, younger: int | None, witness: Witness) -> EarlyUse:
    registers = touched(load.operation, user.operation)
    read = registers & user.operation.reads
    return EarlyUse(load, user, read or registers, bool(read), younger, witness)


def _queue(load: Instruction) -> Queue:
    return load.operation.form.queues[0]


class _Loads:
    start: _InFlight = ()
    forgets = True

    def __init__(self, code: KernelCode) -> None:
        self._suspects = code.suspects.uses
        self._users = {user for users in self._suspects.values() for user in users}
        self._queues = {_queue(load) for load in self._suspects}
        self._unknown_calls = set(code.unknown_calls)
        self.best: dict[Instruction, EarlyUse] = {}

    def needs(self, instruction: Instruction) -> int | None:
        operation = instruction.operation
        is_counted = operation.drains or not self._queues.isdisjoint(operation.form.queues)
        return 0 if is_counted or instruction in self._users or instruction in self._unknown_calls else None

    def step(self, state: _InFlight, instruction: Instruction, here: Here) -> _InFlight:
        operation = instruction.operation
        if here.calls_unknown(instruction):
            return ()
        if instruction in self._users:
            state = tuple(each for each in state if not self._is_used(*each, instruction, here))
        for counter, leave in operation.drains:
            state = tuple((load, age) for load, age in state if not is_retired(_queue(load), age, counter, leave))
        for queue in operation.form.queues:
            if queue.order:
                aged = ((load, age + (_queue(load) == queue)) for load, age in state)
                state = tuple((load, age) for load, age in aged if age < _queue(load).capacity)
        if instruction in self._suspects and not self._is_settled(instruction):
            state = (*(each for each in state if each[0] != instruction), (instruction, 0))
        return state

    def _is_settled(self, load: Instruction) -> bool:
        return load in self.best and _weakness(self.best[load]) == (False, Doubt.NONE)

    def _is_used(self, load: Instruction, age: int, user: Instruction, here: Here) -> bool:
        """Whether this path has no more to say about the load."""
        if user not in self._suspects[load]:
            return False
        use = _use(load, user, age, here.witness)
        if load not in self.best or _weakness(use) < _weakness(self.best[load]):
            self.best[load] = use
        return use.is_read or use.registers == load.operation.writes


def _weakness(use: EarlyUse) -> tuple[bool, Doubt]:
    return not use.is_read, use.witness.doubt
