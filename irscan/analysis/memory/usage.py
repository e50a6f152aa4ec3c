"""What becomes of a value that was read: who uses it, and whether it steers a branch."""

import operator
from dataclasses import dataclass
from functools import reduce
from itertools import chain

from irscan.analysis.facts import KernelFacts
from irscan.execution.events import Fence, MemoryEvent
from irscan.execution.frames import Frame
from irscan.ir.model import Block, Instruction, Value
from irscan.program.cfg import Loop
from irscan.program.origin import space_of

_ENDS = frozenset(["store", "br", "switch", "ret", "load", "atomicrmw", "cmpxchg"])


@dataclass(frozen=True)
class Steering:
    """How a value decides a branch."""

    is_spin: bool
    """The branch leaves a loop that reads the value again and again."""
    is_relayed: bool
    """The value reaches the branch only through memory."""


class Usage:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._users: dict[Value, list[Instruction]] = {}
        self._using: dict[MemoryEvent, int] = {}
        for block in facts.sites.cfg.order:
            for instruction in block.instructions:
                for operand in instruction.operands:
                    self._users.setdefault(operand, []).append(instruction)

    def users(self, value: Value) -> list[Instruction]:
        return self._users.get(value, [])

    def threads_using(self, event: MemoryEvent) -> int:
        """The threads for which the result of a load may have an effect; the optimizer often loads for all."""
        if event.instruction.opcode != "load":
            return event.guard.may
        if event not in self._using:
            self._using[event] = self._follow_load(event)
        return self._using[event]

    def _follow_load(self, event: MemoryEvent) -> int:
        used, reached = 0, {event.instruction: event.guard.may}
        pending = [event.instruction]
        while pending and used != event.guard.may:
            value = pending.pop()
            for user in self._users.get(value, ()):
                threads = reached[value] & self._threads_taking(user, value, event.frame)
                if user.opcode in _ENDS or (user.opcode == "call" and not self._is_arithmetic(user)):
                    used |= threads
                elif threads & ~reached.get(user, 0):
                    reached[user] = threads | reached.get(user, 0)
                    pending.append(user)
        return used

    def _is_arithmetic(self, call: Instruction) -> bool:
        return {effect.name for effect in self._facts.sites.effects(call)} in ({"pure"}, {"operation"})

    def _threads_taking(self, user: Instruction, value: Instruction, start: Frame) -> int:
        """The threads for which `user` may run and pick `value`."""
        assert user.block is not None
        frame, values = _frame_of(user.block, start), self._facts.trace.values
        if frame is None:
            return _threads_entering(user.block, start) if user.block in self._facts.trace.frames else 0
        threads = frame.guard(user).may
        if user.opcode == "phi" and user.block is not frame.loop.header:
            sources = {label for label, operand in zip(user.labels, user.operands, strict=True) if operand is value}
            threads = 0
            for edge in frame.incoming[user.block]:
                threads |= edge.guard.may if edge.source in sources else 0
        elif user.opcode == "select" and user.operands[0].type.kind == "int" and user.operands.count(value) == 1:
            test = values.condition(user.operands[0], frame)
            threads &= (-1, test.may, ~test.must)[user.operands.index(value)]
        return threads

    def steering(self, source: Instruction) -> Steering | None:
        """None if no branch depends on the result of `source`."""
        assert source.block is not None
        direct = self.dependents(source)
        if branches := [each for each in direct if each.opcode in ("br", "switch")]:
            loop = self._facts.sites.cfg.loop_of[source.block]
            leaves = any(target not in loop.blocks for branch in branches for target in branch.labels)
            return Steering(is_spin=leaves and loop.parent is not None, is_relayed=False)
        relayed = self._relayed(direct)
        return Steering(is_spin=False, is_relayed=True) if any(each.opcode == "br" for each in relayed) else None

    def is_index(self, source: Instruction) -> bool:
        """Whether the result itself, not just the outcome of a test on it, goes into an address."""
        ends = _ENDS | {"icmp"}
        direct = self.dependents(source, ends)
        return any(each.opcode == "getelementptr" for each in chain(direct, self._relayed(direct, ends)))

    def dependents(self, source: Instruction, ends: frozenset[str] = _ENDS) -> set[Instruction]:
        """The instructions that the result reaches without passing through memory, or another of the opcodes `ends`."""
        found, pending = set[Instruction](), [source]
        while pending:
            for user in self._users.get(pending.pop(), ()):
                if user not in found:
                    found.add(user)
                    if user.opcode not in ends:
                        pending.append(user)
        return found

    def _relayed(self, users: set[Instruction], ends: frozenset[str] = _ENDS) -> list[Instruction]:
        """The dependents of loads from the LDS arrays and stack slots that `users` store to."""
        origins = self._facts.sites.origins
        stores = [each for each in users if each.opcode == "store"]
        holders = {root for store in stores for root in origins.roots(store.operands[1])}
        holders = {root for root in holders if space_of(root) in ("lds", "private")}
        if not holders:
            return []
        loads = [site for site in self._facts.sites.all if site.opcode == "load"]
        relays = [load for load in loads if holders & origins.roots(load.operands[0])]
        return [each for load in relays for each in self.dependents(load, ends)]


def _frame_of(block: Block, start: Frame) -> Frame | None:
    """The iteration around `start` in which `block` ran."""
    frame: Frame | None = start
    while frame and block not in frame.entered:
        frame = frame.parent
    return frame


def _threads_entering(block: Block, start: Frame) -> int:
    """For a block in a loop that `start` leads to, the threads that enter that loop; else all."""
    frame: Frame | None = start
    while frame:
        if loop := next((each for each in frame.exits if block in each.blocks), None):
            return reduce(operator.or_, (edge.guard.may for edge in frame.incoming[loop.header]))
        frame = None if block in frame.loop.blocks else frame.parent
    return -1


def _polling_loops(facts: KernelFacts) -> set[Loop]:
    """Those that only load and fence. The fence makes a plain load look again, as in `while (!*flag) fence();`."""
    sites = facts.sites
    blocks = {event.instruction.block for event in facts.trace.events if isinstance(event, Fence)}
    loops = {sites.cfg.loop_of[block] for block in blocks if block} - {sites.cfg.body}

    def does_work(site: Instruction) -> bool:
        return site.opcode in ("store", "atomicrmw", "cmpxchg") or (
            site.opcode == "call" and sites.is_cooperative(site)
        )

    return {
        loop for loop in loops if not any(does_work(site) for block in loop.blocks for site in sites.of_block[block])
    }


def observations(facts: KernelFacts) -> list[tuple[MemoryEvent, Steering]]:
    """The atomic, volatile and polling reads that steer a branch, which is how a thread waits for a flag."""
    found, known, polling = [], dict[Instruction, Steering | None](), _polling_loops(facts)
    for event in facts.trace.events:
        if not isinstance(event, MemoryEvent) or not event.reads:
            continue
        if event.order or event.is_volatile or event.frame.loop in polling:
            if event.instruction not in known:
                known[event.instruction] = facts.get(Usage).steering(event.instruction)
            if (steering := known[event.instruction]) and (event.order or event.is_volatile or steering.is_spin):
                found.append((event, steering))
    return found
