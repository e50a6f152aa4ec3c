"""Follows an analysis along every feasible path of a kernel, for all the waves of a workgroup.

Paths are kept apart while the analysis is in different states on them, or different waves take them, or they are in
one of the first iterations of a loop. Elsewhere they are merged, so the work grows with the code and not with the
number of paths.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, Protocol, TypeVar

from irscan.machine.conditions import Facts, any_of, cases
from irscan.machine.examples import Examples
from irscan.machine.graph import Block, Graph, Loop
from irscan.machine.instructions import Instruction
from irscan.machine.paths import Doubt, LoopHead, Paths, Trail, Turn, merge
from irscan.machine.registers import EXEC, SCC, VCC, VGPR
from irscan.machine.semantics import Registers
from irscan.machine.slicing import Slice
from irscan.machine.values import BY_WAVE, DATA, LOST, MERGED, Lanes, Test, Value, Values
from irscan.machine.workgroup import Workgroup, entry_values
from irscan.program.solver import explore

State = TypeVar("State", bound=Hashable)

# Back edges after which a loop's values are summarized. Three iterations show a buffer being reused.
_MAX_EXACT_TRIPS = 2
# Separate sets of paths at one block, for each wave class and iteration. More are dropped, and the search is partial.
_MAX_STATES = 24
# The steps of one search: so many for each instruction of the kernel, and a fixed amount that lets small ones finish.
_MAX_STEPS_PER_INSTRUCTION, _MAX_EXTRA_STEPS = 16, 40_000
_STEPS_PER_BLOCK = 8
_HARDEST_EFFORT = 10_000
_RESULT_REGISTERS = range(VGPR, VGPR + 32)


@dataclass(frozen=True)
class Witness:
    """How some waves get to an instruction."""

    trail: Trail | None
    doubt: Doubt
    waves: int
    """One bit for each."""

    @property
    def turns(self) -> list[Turn]:
        turns, trail = [], self.trail
        while trail:
            turns.append(trail.turn)
            trail = trail.before
        return turns[::-1]


@dataclass(slots=True)
class Here:
    """What an analysis may look at, before an instruction."""

    registers: Registers
    paths: Paths
    waves: int
    block: Block
    steps: int = 0
    """The work that the analysis has done beyond one step for each instruction."""

    @property
    def witness(self) -> Witness:
        return Witness(self.paths.trail, self.paths.doubt, self.waves)

    def calls_unknown(self, instruction: Instruction) -> bool:
        return self.block.calls_unknown and instruction is self.block.last


class Watch(Protocol[State]):
    """An analysis as an automaton over instructions. It notes its faults itself."""

    start: State
    forgets: bool
    """Whether the way by which a path came back to `start` has no bearing on later faults."""

    goals: Collection[Instruction]
    """Where it can find a fault. Paths that lead to none of these are not followed."""

    def needs(self, instruction: Instruction) -> int | None:
        """The registers that `step` looks at; None if it need not see the instruction."""

    def step(self, state: State, instruction: Instruction, here: Here) -> State: ...


class _Node(NamedTuple):
    block: Block
    waves: int
    state: Hashable
    trips: tuple[tuple[Loop, int], ...]


class _Outcome(NamedTuple):
    """One way in which a branch condition comes to its value."""

    facts: Facts
    tests: tuple[Test, ...]
    is_understood: bool


_Arrivals = dict[tuple[int, int], Paths]
"""By the number of the node that they come from, and of the way out of it."""


def search(graph: Graph, workgroup: Workgroup, arch: str, watch: Watch[State], effort: int | None) -> bool:
    """False if the paths were too many to follow them all. `effort` is as in `ScanOptions`."""
    size = sum(len(block.run.instructions) for block in graph.order)
    steps = (_MAX_STEPS_PER_INSTRUCTION * size + _MAX_EXTRA_STEPS) * (effort or _HARDEST_EFFORT) // 100
    return _Search(graph, workgroup, arch, watch, steps).run()


class _Search(Generic[State]):
    def __init__(self, graph: Graph, workgroup: Workgroup, arch: str, watch: Watch[State], steps: int) -> None:
        self._graph, self._workgroup, self._arch, self._watch = graph, workgroup, arch, watch
        self._values = Values(workgroup.wave_size, workgroup.waves)
        self._examples = Examples()
        self._slice = Slice(graph, watch.needs)
        self._useful = graph.leading_to(set(watch.goals))
        self._numbers: dict[_Node, int] = {}
        self._states: Counter[Hashable] = Counter()
        self._entered: dict[_Node, Paths] = {}
        self._heads: dict[_Node, LoopHead] = {}
        self._steps_left = steps
        self._is_complete = True

    def run(self) -> bool:
        entry = self._graph.entry
        start = _Node(entry, self._workgroup.all_waves, self._watch.start, ())
        self._admits(start)
        held = entry_values(self._values, self._workgroup, self._arch, self._slice.live_in(entry))
        explore({start: {(-1, 0): Paths(held)}}, lambda node: node.block.rank, self._leave, _latest)
        return self._is_complete

    def _admits(self, node: _Node) -> bool:
        if node not in self._numbers:
            place = (node.block, node.waves, node.trips)
            if self._states[place] >= _MAX_STATES:
                self._is_complete = False
                return False
            self._states[place] += 1
            self._numbers[node] = len(self._numbers)
        return True

    def _leave(self, node: _Node, arrivals: _Arrivals) -> Iterator[tuple[_Node, _Arrivals]]:
        block, number, steps = node.block, self._numbers[node], self._slice.steps(node.block)
        self._steps_left -= len(steps) + _STEPS_PER_BLOCK * len(arrivals)
        if self._steps_left < 0:
            self._is_complete = False
            return
        if (paths := self._enter(node, arrivals)) is None:
            return
        registers = Registers(self._values, dict(paths.registers), number)
        here = Here(registers, paths, node.waves, block)
        state: State = node.state  # type: ignore[assignment]
        for instruction, is_watched, needed in steps:
            if is_watched:
                if here.paths.doubts and self._watch.forgets and state == self._watch.start:
                    here.paths = replace(here.paths, doubts=frozenset())
                state = self._watch.step(state, instruction, here)
            if needed:
                registers.execute(instruction, needed)
        self._steps_left -= here.steps
        if block.calls_unknown:
            registers.held = {each: value for each, value in registers.held.items() if each not in _RESULT_REGISTERS}
        for way, (successor, waves, leaving) in enumerate(self._ways(here)):
            if successor not in self._useful:
                continue
            live = self._slice.live_in(successor)
            held = {register: value for register, value in registers.held.items() if live >> register & 1}
            following = _Node(successor, waves, state, self._trips(node, successor))
            if self._admits(following):
                if successor.rank <= block.rank and following not in self._heads:
                    self._heads[following] = LoopHead(self._values, ("loop", self._numbers[following]))
                yield following, {(number, way): replace(leaving, registers=held)}

    def _enter(self, node: _Node, arrivals: _Arrivals) -> Paths | None:
        """None if nothing new has arrived."""
        before, arriving = self._entered.get(node), list(arrivals.values())
        if before and node in self._heads:
            paths = self._heads[node].widen(before, arriving)
        else:
            # The latest arrivals parted last, so they fit together best.
            paths = arriving.pop()
            while arriving:
                paths = merge(self._values, arriving.pop(), paths, ("merge", self._numbers[node], len(arriving)))
        if before and paths.says_the_same_as(before):
            return None
        self._entered[node] = paths
        return paths

    def _trips(self, node: _Node, successor: Block) -> tuple[tuple[Loop, int], ...]:
        loops = self._graph.loops_of[successor]
        trips = {loop: count for loop, count in node.trips if loop in loops}
        is_back_edge = successor.rank <= node.block.rank and bool(loops) and loops[-1].header is successor
        if is_back_edge and sum(trips.values()) < _MAX_EXACT_TRIPS:
            trips[loops[-1]] = trips.get(loops[-1], 0) + 1
        return tuple(trips.items())

    def _ways(self, here: Here) -> Iterator[tuple[Block, int, Paths]]:
        block, paths = here.block, here.paths
        condition = block.last.operation.form.condition
        if condition in ("", "unknown") or len(block.successors) < 2:
            yield from ((successor, here.waves, paths) for successor in block.successors)
            return
        is_taken = self._is_taken(condition, here.registers)
        ways: dict[tuple[bool, int], list[_Outcome]] = {}
        for alternative in paths.knowledge.alternatives:
            for leaf, facts, tests in cases(is_taken, alternative):
                self._steps_left -= _STEPS_PER_BLOCK
                taking = _waves_taking(leaf, here.waves)
                sides = (here.waves, here.waves) if taking is None else (here.waves & ~taking, taking)
                for side, waves in zip((False, True), sides, strict=True):
                    if waves:
                        ways.setdefault((side, waves), []).append(_Outcome(facts, tests, taking is not None))
        for (side, waves), outcomes in ways.items():
            successor = next(each for each in block.successors if (each is block.taken) == side)
            yield successor, waves, paths if len(ways) == 1 else self._turned(here, Turn(block.last, side), outcomes)

    def _turned(self, here: Here, turn: Turn, outcomes: list[_Outcome]) -> Paths:
        paths, doubt = here.paths, Doubt.UNPROVEN
        for outcome in outcomes:
            doubt = doubt and min(doubt, self._doubt(here, outcome))
        return Paths(
            paths.registers,
            any_of((outcome.facts for outcome in outcomes), paths.knowledge.blurred),
            paths.doubts | {(doubt, turn)} if doubt else paths.doubts,
            Trail(turn, paths.trail),
            paths.is_scattered or any(test.subject.flags & BY_WAVE for each in outcomes for test in each.tests),
        )

    def _is_taken(self, condition: str, registers: Registers) -> Value:
        if condition.startswith("scc"):
            holds = registers.number_in(SCC)
        else:
            holds = registers.is_nonzero(registers.mask(VCC if "vcc" in condition else EXEC), self._values.wave_size)
        return holds if condition.endswith(("1", "nz")) else self._values.apply("xor", holds, 1)

    def _doubt(self, here: Here, outcome: _Outcome) -> Doubt:
        block, (facts, tests, is_understood) = here.block, outcome
        flags = 0 if is_understood else LOST
        for test in tests:
            flags |= test.subject.flags | (MERGED if test.subject in here.paths.knowledge.blurred else 0)
        loops = self._graph.loops_of[block]
        # A loop with one way out takes it sooner or later, whatever its counter is.
        if flags & LOST and loops and loops[-1].only_exit is block:
            return Doubt.NONE
        if flags & LOST or not all(self._examples.exist(facts, test.subject) for test in tests):
            return Doubt.UNPROVEN
        return Doubt.MERGED if flags & MERGED else Doubt.DATA if flags & DATA else Doubt.NONE


def _latest(first: _Arrivals, second: _Arrivals) -> _Arrivals:
    return first | second


def _waves_taking(is_taken: Value, waves: int) -> int | None:
    if isinstance(is_taken, int):
        return waves if is_taken else 0
    if isinstance(is_taken, Lanes):
        return waves & sum(1 << wave for wave, holds in enumerate(is_taken.array[:, 0]) if holds)
    return None
