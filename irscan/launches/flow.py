"""Runs the blocks of one call of a host function. Both sides of a branch run, and their states join again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from irscan.ir import model
from irscan.ir.model import Block, Instruction, constant_int
from irscan.ir.types import VOID
from irscan.launches import intervals
from irscan.launches.constraints import Constraints, joined
from irscan.launches.expressions import TRUE, UNDEFINED, Address, Region, Symbol, Value, choice, wrap
from irscan.launches.functions import HostFunction
from irscan.launches.instructions import Evaluator, Registers
from irscan.launches.intervals import Intervals, only
from irscan.launches.memory import Base, Memory, Write, merged, read, written_since
from irscan.program.cfg import Loop

# Iterations run one by one. A size that doubles from 1, or an exponent that counts up, ends within as many.
_MAX_ITERATIONS = 32
# Of a loop that counts up to a constant and launches nothing, which at most walks through a short table of sizes.
_MAX_COUNTED_ITERATIONS = 8
# A number that has doubled beyond this is no block size, nor a size of LDS.
_MAX_SCALED_SIZE = 1 << 16
_Variable = model.Value | tuple[Base, int, int]
"""A phi, or a stretch of memory by its offset and size."""
_RESULT = model.Constant(VOID, "undef")


class State:
    __slots__ = ("constraints", "memory")

    def __init__(self, memory: Memory, constraints: Constraints) -> None:
        self.memory = memory
        self.constraints = constraints


class _Edge:
    """`carried` holds the registers whose values depend on the way: the target's phis, or the function's result."""

    __slots__ = ("carried", "state", "target")

    def __init__(self, target: Block | None, state: State, carried: Registers | None = None) -> None:
        self.target = target
        self.state = state
        self.carried = carried or {}


@dataclass
class _Changes:
    """What a loop writes: for each region, the stretches, or None for all of it."""

    regions: dict[Base, set[tuple[int, int]] | None] = field(default_factory=dict)
    is_known: bool = False


class _Progress(Enum):
    """What an iteration does to the constants in a loop."""

    UNKNOWN = auto()
    COUNTS = auto()
    SCALES = auto()


class Host(Protocol):
    """What the blocks of one call need from the run as a whole."""

    evaluator: Evaluator
    steps: int

    @property
    def is_in_a_hurry(self) -> bool: ...

    def call(self, flow: "Flow", call: Instruction, state: State) -> State | None:
        """The state after the call; None if it does not return, or if nothing after it matters."""

    def checkpoint(self) -> int:
        """Marks the launches that are recorded so far."""

    def take_back(self, checkpoint: int) -> None: ...

    def knows_sizes_since(self, checkpoint: int) -> bool: ...


class Flow:
    def __init__(self, host: Host, function: HostFunction, arguments: Sequence[Value], needs_result: bool) -> None:
        self.function = function
        self.needs_result = needs_result
        self.registers: Registers = dict(zip(function.arguments, arguments, strict=False))
        self._host = host
        self._evaluator = host.evaluator
        self._wanted = function.before_launches_or_returns if needs_result else function.before_launches
        self._changes: dict[Loop, _Changes] = {}
        self._is_repeating = False
        self._result_bits = 0

    def value(self, operand: model.Value) -> Value:
        return self._evaluator.value(operand, self.registers)

    def run(self, state: State) -> tuple[State, Value] | None:
        """The state in which the function returns, and its result."""
        cfg = self.function.cfg
        returns = self._run_body(cfg.body, [_Edge(cfg.entry, state)]) if cfg.entry in self._wanted else []
        if not returns:
            return None
        state = self._enter(returns)
        for register, value in self.registers.items():
            if isinstance(value, Address) and isinstance(register, Instruction) and register.opcode == "alloca":
                state.memory.written.pop(value.base, None)
        return state, self.registers.get(_RESULT, UNDEFINED)

    def _enter(self, edges: Sequence[_Edge]) -> State:
        if len(edges) == 1:
            self.registers.update(edges[0].carried)
            return edges[0].state
        constraints, join = joined([edge.state.constraints for edge in edges])
        for register in dict.fromkeys(register for edge in edges for register in edge.carried):
            bits = self._result_bits if register is _RESULT else register.type.bits
            self.registers[register] = choice(join, bits, [edge.carried.get(register, UNDEFINED) for edge in edges])
        return State(merged([edge.state.memory for edge in edges], join), constraints)

    def _run_body(self, loop: Loop, entering: list[_Edge]) -> list[_Edge]:
        """Runs one iteration, and returns the edges that leave it: to the header, or out of the loop."""
        incoming: dict[Block | None, list[_Edge]] = {loop.header: entering}
        leaving = []
        for step in loop.steps:
            if edges := incoming.pop(step.header if isinstance(step, Loop) else step, None):
                for edge in self._run_loop(step, edges) if isinstance(step, Loop) else self._run_block(step, edges):
                    if edge.target is loop.header or edge.target not in loop.blocks:
                        leaving.append(edge)
                    else:
                        incoming.setdefault(edge.target, []).append(edge)
        return leaving

    def _run_block(self, block: Block, edges: list[_Edge]) -> list[_Edge]:
        state = self._enter(edges)
        steps = self.function.steps_of(block)
        self._host.steps += len(block.instructions)
        for instruction in steps:
            if instruction.opcode != "call":
                self._evaluator.run(instruction, self.registers, state.memory)
            elif after := self._host.call(self, instruction, state):
                state = after
            else:
                return []
        terminator = block.instructions[-1]
        if terminator.opcode == "ret":
            self._result_bits = sum(each.type.bits for each in terminator.operands)
            return [_Edge(None, state, {_RESULT: self.value(terminator.operands[0])} if terminator.operands else {})]
        return [self._edge(block, target, each) for target, each in self._successors(terminator, state)]

    def _successors(self, terminator: Instruction, state: State) -> list[tuple[Block, State]]:
        if not terminator.operands:
            return [(target, state) for target in terminator.labels if target in self._wanted]
        subject = self.value(terminator.operands[0])
        if isinstance(subject, Symbol):
            subject.compared_with.update(constant_int(each) or 0 for each in terminator.operands[1:])
        found: list[tuple[Block, State]] = []
        for target, allowed in _cases(terminator).items():
            known = state.constraints.given(subject, allowed) if target in self._wanted else None
            if known is not None:
                found.append((target, State(state.memory.copy() if found else state.memory, known)))
        return found

    def _edge(self, source: Block, target: Block, state: State) -> _Edge:
        phis = self.function.phis_of(target)
        if not phis:
            return _Edge(target, state)
        return _Edge(target, state, {phi: self.value(phi.operands[phi.labels.index(source)]) for phi in phis})

    def _run_loop(self, loop: Loop, entering: list[_Edge]) -> list[_Edge]:
        """Runs iterations one by one while that may tell sizes, and then one that stands for all the rest."""
        host, changes, was_repeating = self._host, self._changes.setdefault(loop, _Changes()), self._is_repeating
        launches = any(each.block in loop.blocks for each in self.function.launching)
        exits, start, floors = list[_Edge](), host.checkpoint(), dict[_Variable, int]()
        for done in range(0 if was_repeating and changes.is_known else _MAX_ITERATIONS):
            state = self._enter(entering)
            before, phis = state.memory.copy(), {phi: self.registers[phi] for phi in entering[0].carried}
            entering, leaving = self._iterate(loop, _Edge(loop.header, state), changes, before)
            exits += leaving
            self._is_repeating = True
            if not entering or host.is_in_a_hurry:
                break
            steps = _steps(before, phis, entering[0], changes)
            progress, floors = _progress(steps.values()), _outgrown(steps)
            is_short = not exits and (launches or done < _MAX_COUNTED_ITERATIONS)
            if not (progress is _Progress.SCALES or (progress is _Progress.COUNTS and is_short)):
                break
            if launches and not done:
                # Most such loops repeat one launch, so that further iterations would tell nothing new.
                checkpoint, were_known = host.checkpoint(), host.knows_sizes_since(start)
                rest = self._run_the_rest(loop, entering, changes, floors)
                if not were_known or host.knows_sizes_since(checkpoint):
                    entering, exits = [], exits + rest
                    break
                host.take_back(checkpoint)
        self._is_repeating = True
        exits += self._run_the_rest(loop, entering, changes, floors) if entering else []
        self._is_repeating = was_repeating
        return exits

    def _iterate(self, loop: Loop, edge: _Edge, changes: _Changes, before: Memory) -> tuple[list[_Edge], list[_Edge]]:
        """The edges back to the header, and those out of the loop."""
        edges = self._run_body(loop, [edge])
        back = [each for each in edges if each.target is loop.header]
        out = [each for each in edges if each.target is not loop.header]
        for each in back:
            _note_changes(changes, before, each.state.memory)
        changes.is_known = True
        if self.function.definition.is_optimized:
            # Optimized code uses a loop's registers after it, and each exit leaves its own.
            inside = [each for block in loop.blocks for each in block.instructions if each in self.registers]
            for each in out:
                each.carried = {register: self.registers[register] for register in inside} | each.carried
        return back, out

    def _run_the_rest(
        self, loop: Loop, entering: list[_Edge], changes: _Changes, floors: Mapping[_Variable, int]
    ) -> list[_Edge]:
        start = self._enter(entering)
        while True:
            assumed = {base: stretches and set(stretches) for base, stretches in changes.regions.items()}
            memory, known = start.memory.copy(), Constraints(start.constraints)
            for base, stretches in assumed.items():
                if stretches is None:
                    memory.forget(base)
                for offset, size in sorted(stretches or ()):
                    value = _at_least(floors.get((base, offset, size)), size * 8, known)
                    memory.written[base] = Write(memory.contents(base), offset, size, value)
            variables = self.function.phis_of(loop.header)
            phis: Registers = {each: _at_least(floors.get(each), each.type.bits, known) for each in variables}
            checkpoint, state = self._host.checkpoint(), State(memory.copy(), known)
            _, exits = self._iterate(loop, _Edge(loop.header, state, phis), changes, memory)
            # Pointers that one iteration alone knows of come and go, and would never let this settle.
            slots = [base for base in changes.regions if isinstance(base, Region) and start.memory.contents(base)]
            if all(base in assumed and assumed[base] in (None, changes.regions[base]) for base in slots):
                return exits
            self._host.take_back(checkpoint)


def _at_least(floor: int | None, bits: int, known: Constraints) -> Symbol:
    value = Symbol(bits)
    if floor is not None:
        known.restrict(value, ((floor, intervals.every(bits)[0][1]),))
    return value


def _cases(terminator: Instruction) -> dict[Block, Intervals]:
    """For each successor, the values of the tested operand that lead there."""
    bits = terminator.operands[0].type.bits
    if terminator.opcode == "br":
        runs = [(terminator.labels[0], only(TRUE)), (terminator.labels[1], only(0))]
    elif len(terminator.operands) < len(terminator.labels):
        runs = [(target, intervals.every(bits)) for target in terminator.labels]
    else:
        values = [only(wrap(constant_int(each) or 0, bits)) for each in terminator.operands[1:]]
        default = intervals.complement(intervals.union(run for each in values for run in each), bits)
        runs = list(zip(terminator.labels, [default, *values], strict=True))
    cases: dict[Block, Intervals] = {}
    for target, allowed in runs:
        cases[target] = intervals.union([*cases[target], *allowed]) if target in cases else allowed
    return cases


def _note_changes(changes: _Changes, before: Memory, after: Memory) -> None:
    for base, contents in after.written.items() - before.written.items():
        known, stretches = changes.regions.get(base, set()), written_since(contents, before.contents(base))
        changes.regions[base] = None if known is None or stretches is None else known | stretches


def _steps(before: Memory, phis: Registers, back: _Edge, changes: _Changes) -> dict[_Variable, tuple[Value, Value]]:
    """The value of each variable that a loop writes, before an iteration and after it."""
    steps: dict[_Variable, tuple[Value, Value]] = {phi: (old, back.carried.get(phi, old)) for phi, old in phis.items()}
    for base, stretches in changes.regions.items():
        old, new = before.contents(base), back.state.memory.contents(base)
        steps.update(((base, *each), (read(old, *each), read(new, *each))) for each in stretches or ())
    return steps


def _progress(steps: Iterable[tuple[Value, Value]]) -> _Progress:
    found = _Progress.UNKNOWN
    for old, new in steps:
        if isinstance(old, int) and isinstance(new, int) and old != new:
            low, high = sorted((old, new))
            if 0 < low <= _MAX_SCALED_SIZE and high // low > 1:
                return _Progress.SCALES
            found = _Progress.COUNTS
        elif isinstance(old, Address) and isinstance(new, Address) and old != new and old.base is new.base:
            found = _Progress.COUNTS
    return found


def _outgrown(steps: Mapping[_Variable, tuple[Value, Value]]) -> dict[_Variable, int]:
    """The variables that have grown past every size, with their values. They are taken to stay that large."""
    constants = {key: (old, new) for key, (old, new) in steps.items() if isinstance(old, int) and isinstance(new, int)}
    return {key: new for key, (old, new) in constants.items() if _MAX_SCALED_SIZE < old < new}
