"""Follows garbage, such as an unwritten value, thread by thread, to where it changes what the kernel does.

That is a store to global memory, an address, or a branch that decides either. On the way it passes through
arithmetic, choices, shuffles, local arrays and LDS.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.layouts import Integers
from irscan.analysis.memory.tainted_memory import TaintedLds, TaintedSlots
from irscan.execution.events import MemoryEvent
from irscan.execution.frames import Frame
from irscan.execution.lanes import SHUFFLES
from irscan.execution.loads import Loaded
from irscan.ir.model import Block, Instruction, Value
from irscan.lowering.skeleton import COPY_INTRINSICS
from irscan.patterns.model import Effect
from irscan.patterns.vocabulary import VALUE_EFFECTS
from irscan.program.sites import MARKERS, MEMORY_OPCODES, pointer_operands
from irscan.symbolic.arithmetic import from_bitset, to_bitset
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import DATA, Guard, Term

# Instructions followed for one kernel: about half a second.
_MAX_STEPS = 400_000


class Fate(Enum):
    DROPPED = auto()
    UNKNOWN = auto()
    """It lives on in iterations that were not run one by one, or following it took too long."""
    PERHAPS_USED = auto()
    """It has an effect if the data, or an operation that is not modelled, lets it through."""
    USED = auto()


@dataclass(frozen=True)
class Outcome:
    fate: Fate
    use: Instruction | None = None
    when: Guard | None = None
    """The threads that have the garbage at `use`, and the inputs on which they get there."""


class Taint:
    def __init__(self, facts: KernelFacts) -> None:
        self.facts = facts
        self.steps_left = facts.scaled(_MAX_STEPS)
        runs = ((time, block, frame) for frame in _frames(facts) for block, (time, _) in frame.entered.items())
        self.schedule = sorted(runs, key=lambda run: run[0])
        self.events: dict[tuple[Instruction, Frame], list[MemoryEvent]] = {}
        for event in facts.trace.events:
            if isinstance(event, MemoryEvent):
                self.events.setdefault((event.instruction, event.frame), []).append(event)

    def follow(self, garbage: Mapping[MemoryEvent, int], inputs: Mapping[Term, int]) -> Outcome:
        """`garbage` gives the threads that get it from each read. Inputs that are not given can have any value."""
        values = GenericValues(self.facts.launch.threads, inputs)
        generous = _Pass(self, garbage, values, is_strict=False)
        if not (use := generous.run()):
            return Outcome(Fate.UNKNOWN if generous.is_lost else Fate.DROPPED)
        if sure_use := _Pass(self, garbage, values, is_strict=True).run():
            return Outcome(Fate.USED, *sure_use)
        return Outcome(Fate.PERHAPS_USED, *use)


def _frames(facts: KernelFacts) -> set[Frame]:
    found: set[Frame] = set()
    pending: list[Frame | None] = list(facts.trace.frames.values())
    while pending:
        if (frame := pending.pop()) and frame not in found:
            found.add(frame)
            pending += [frame.parent, frame.previous, *(edge.frame for edges in frame.exits.values() for edge in edges)]
    return found


def _is_on_memory(test: Term) -> bool:
    """What all threads load from one address of a buffer counts as an input, not as data."""
    loads = (each.identity for each in inputs_of(test) if isinstance(each.identity, Loaded))
    return bool(test.flags & DATA) or any(each.object.space == "global" for each in loads)


class _Pass:
    """A strict pass lets the value through only where it surely gets, any other wherever it might."""

    def __init__(self, taint: Taint, garbage: Mapping[MemoryEvent, int], values: GenericValues, is_strict: bool):
        self.taint = taint
        self.facts = taint.facts
        self.garbage = garbage
        self.values = values
        self.is_strict = is_strict
        self.is_lost = False
        self.users = 0
        """The threads for which the garbage has had an effect."""
        self.lds = TaintedLds(self.facts, is_strict)
        self.slots = TaintedSlots(self.facts)
        self.latest: dict[Value, int] = {}
        """The threads for which the latest run of an instruction gave garbage."""
        self.left: dict[Value, int] = {}
        """The same for the last run by each thread, which is what code after a loop sees."""
        self.tests: dict[Term, int] = {}
        self._tests_in: dict[Guard, set[Term]] = {}

    def run(self) -> tuple[Instruction, Guard] | None:
        """The first instruction at which the garbage has an effect."""
        start = min(
            event.frame.entered[event.instruction.block][0] for event in self.garbage if event.instruction.block
        )
        for time, block, frame in self.taint.schedule:
            if time < start:
                continue
            self.taint.steps_left -= len(block.instructions)
            if self.taint.steps_left < 0:
                self.is_lost = True
                return None
            if use := self.run_block(block, frame):
                guards = self.facts.guards
                return use, guards.both(frame.entered[block][1], guards.of_threads(self.users))
        return None

    def run_block(self, block: Block, frame: Frame) -> Instruction | None:
        guard = frame.entered[block][1]
        active = self.values.possible(guard)
        if not active:
            return None
        certain = ~self.values.possible(self.facts.guards.negate(guard))
        phis = {each: self.phi(each, frame) for each in block.instructions if each.opcode == "phi"}
        self.is_lost |= frame.is_summary and block is frame.loop.header and any(phis.values())
        for instruction in block.instructions:
            threads = phis[instruction] if instruction.opcode == "phi" else self.step(instruction, frame, guard)
            if threads is None:
                return instruction
            threads &= active
            if threads or instruction in self.latest:
                self.latest[instruction] = threads
                self.left[instruction] = self.left.get(instruction, 0) & ~certain | threads
        return None

    def of(self, value: Value, user: Instruction) -> int:
        if value not in self.latest:
            return 0
        assert isinstance(value, Instruction) and value.block
        return (self.latest if user.block in self.facts.sites.cfg.loop_of[value.block].blocks else self.left)[value]

    def any_of(self, operands: Iterable[Value], user: Instruction) -> int:
        threads = 0
        for operand in operands:
            if operand in self.latest:
                threads |= self.of(operand, user)
        return threads

    def tests_of(self, guard: Guard) -> set[Term]:
        if guard not in self._tests_in:
            self._tests_in[guard] = {test for test in tests_in(guard) if _is_on_memory(test)}
        return self._tests_in[guard]

    def steered(self, guard: Guard) -> int:
        """The threads for which garbage decides whether `guard` holds."""
        threads = 0
        if self.tests and not guard.is_known:
            for test in self.tests_of(guard):
                threads |= self.tests.get(test, 0)
        return threads and threads & self.values.possible(guard)

    def passing(self, threads: int, guard: Guard) -> int:
        """Of `threads`, those that get past `guard`. Data may be just what marks the value as invalid."""
        if threads and self.is_strict and guard.flags & DATA:
            return threads & (self.steered(guard) | self.values.possible(guard, despite_data=True))
        return threads and threads & self.values.possible(guard)

    def phi(self, phi: Instruction, frame: Frame) -> int:
        assert phi.block
        threads, edges = 0, frame.incoming[phi.block]
        for edge in edges:
            threads |= self.passing(self.of(phi.operands[phi.labels.index(edge.source)], phi), edge.guard)
            threads |= self.steered(edge.guard)
        return threads

    def step(self, instruction: Instruction, frame: Frame, guard: Guard) -> int | None:
        """The threads whose result is garbage; None if it has an effect here."""
        opcode = instruction.opcode
        if opcode in MEMORY_OPCODES or (opcode == "call" and instruction.callee.startswith(COPY_INTRINSICS)):
            return self.access(instruction, frame, guard)
        threads = self.any_of(instruction.operands, instruction)
        if opcode == "call" and instruction.callee not in MARKERS:
            return self.call(instruction, frame, guard, threads)
        if not threads:
            return 0
        if opcode in ("br", "switch"):
            self.branch(instruction, frame, threads & self.values.possible(guard))
        elif opcode == "select" and instruction.operands[0].type.kind == "int":
            chooser, then, otherwise = (self.of(each, instruction) for each in instruction.operands)
            test = self.facts.trace.values.condition(instruction.operands[0], frame)
            return chooser | self.passing(then, test) | self.passing(otherwise, self.facts.guards.negate(test))
        return threads

    def branch(self, terminator: Instruction, frame: Frame, threads: int) -> None:
        values, subject = self.facts.trace.values, terminator.operands[0]
        if terminator.opcode == "br":
            conditions = [values.condition(subject, frame)]
        else:
            number, bits = values.number(subject, frame), subject.type.bits
            cases = (values.number(case, frame) for case in terminator.operands[1:])
            conditions = [values.terms.compare("eq", bits, number, case) for case in cases]
        for condition in conditions:
            for test in self.tests_of(condition):
                self.tests[test] = self.tests.get(test, 0) | threads

    def access(self, instruction: Instruction, frame: Frame, guard: Guard) -> int | None:
        opcode, pointers = instruction.opcode, pointer_operands(instruction)
        source = pointers[-1] if opcode != "store" and (opcode != "call" or len(pointers) > 1) else None
        target = pointers[0] if opcode != "load" else None
        events = self.taint.events.get((instruction, frame), [])
        is_global = any(event.space == "global" for event in events)
        astray = self.passing(self.any_of(pointers, instruction), guard)
        if astray and (is_global or (target and events)):
            self.users = astray
            return None
        loaded = astray | self.loaded(events)
        if source and opcode == "load":
            return loaded | self.slots.read(source, frame, instruction.type.size)
        assert target
        size = self.size_written(instruction, frame)
        loaded |= self.slots.read(source, frame, size) if source else 0
        stored = self.passing(loaded | self.any_of(instruction.operands, instruction), guard) | self.steered(guard)
        self.slots.write(target, frame, size, stored, self.cleaning(guard))
        return loaded if self.store(events, stored) else None

    def size_written(self, instruction: Instruction, frame: Frame) -> int | None:
        if instruction.opcode != "call":
            return instruction.operands[instruction.opcode != "store"].type.size
        length = self.facts.trace.values.number(instruction.operands[2], frame)
        return length if isinstance(length, int) else None

    def cleaning(self, guard: Guard) -> int:
        """The threads whose store is taken to replace what was there."""
        if self.is_strict:
            return self.values.possible(guard)
        return ~self.values.possible(self.facts.guards.negate(guard))

    def loaded(self, events: list[MemoryEvent]) -> int:
        threads = 0
        for event in events:
            threads |= self.garbage.get(event, 0)
            if event.reads and event.space == "lds":
                for access in event.accesses:
                    threads |= self.lds.read(access) & self.values.possible(access.guard)
        return threads

    def store(self, events: list[MemoryEvent], threads: int) -> bool:
        """Whether the garbage stays within the block."""
        for event in events:
            if not event.writes or event.space == "private":
                continue
            if event.space == "lds":
                self.is_lost |= bool(threads) and event.is_beyond
                for access in event.accesses:
                    self.lds.write(access, threads & self.values.possible(access.guard), self.cleaning(access.guard))
            elif threads and any(threads & self.values.possible(each.guard) for each in event.accesses):
                self.users = threads
                return False
        return True

    def call(self, call: Instruction, frame: Frame, guard: Guard, threads: int) -> int | None:
        events = self.taint.events.get((call, frame), [])
        if not (threads or events or self.tests or self.slots.holds_garbage) or call.callee.startswith("llvm.lifetime"):
            return 0
        effects = self.facts.sites.effects(call)
        names = {effect.name for effect in effects}
        for pointer in pointer_operands(call):
            threads |= self.slots.read(pointer, frame, None)
        if not names.difference(VALUE_EFFECTS, ["nothing", "lds", "wave_barrier", "fence", "drain"]):
            stored = self.passing(threads, guard) | self.steered(guard)
            threads = (threads | self.loaded(events)) & self.values.possible(guard)
            if not self.store(events, stored):
                return None
            crossing = next((effect for effect in effects if effect.name in ("cross_lane", "first_lane")), None)
            return self.across_lanes(call, frame, crossing, threads, "matrix" in names) if crossing else threads
        self.users = self.passing(threads, guard) | self.steered(guard)
        return None if self.users else self.loaded(events)

    def across_lanes(self, call: Instruction, frame: Frame, effect: Effect, threads: int, is_matrix: bool) -> int:
        if not threads:
            return 0
        guards, value = self.facts.guards, effect.operand("value")
        sources = _source_lanes(self.facts, call, frame, effect)
        if sources is None or value is None:
            if self.is_strict:
                return threads if is_matrix else 0
            return guards.whole_waves(guards.of_threads(threads), self.facts.launch.wave).may
        given = from_bitset(self.of(call.operands[value], call) & threads, self.facts.launch.threads)
        return to_bitset(given[sources])


def _source_lanes(facts: KernelFacts, call: Instruction, frame: Frame, effect: Effect) -> Integers | None:
    """For each thread the one whose value a shuffle gives it, if that is known."""
    values, arguments = facts.trace.values, effect.arguments
    kind = next((each for each in SHUFFLES if each in arguments), None)
    if kind is None:
        return None
    given = (values.builtins.value(arguments[name], call, frame, 32) for name in (kind, "clamp") if name in arguments)
    amount, *clamp = (values.algebra.number(each, 32) for each in given)
    return values.builtins.lanes.sources(kind, amount, clamp[0] if clamp else None)
