"""The analysis engine with its unknown inputs filled in from a scenario, so that loops run as often as they would."""

from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from irscan.execution.algebra import UNMODELLED, Algebra, Result
from irscan.execution.builtins import Builtins
from irscan.execution.events import WORKGROUP, Address, Barrier, Call, Event, MemoryEvent, MemoryObject, Pointer
from irscan.execution.frames import Frame
from irscan.execution.launch import Launch
from irscan.execution.objects import Objects
from irscan.execution.recorder import Recorder
from irscan.execution.unrolling import DEFAULT_LIMITS, LoopLimits
from irscan.execution.values import Path, Values
from irscan.execution.walk import run_kernel
from irscan.ir.model import Argument, Constant, GlobalRef, Instruction, Value
from irscan.ir.types import LDS_SPACE, Type
from irscan.miscompile.replay import floats
from irscan.miscompile.replay.memory import SimulatedMemory
from irscan.miscompile.replay.scenario import Scenario
from irscan.miscompile.replay.touches import ANY_LDS, Touch, settle
from irscan.program.cfg import Loop
from irscan.program.sites import LoopFacts, Sites
from irscan.symbolic.nodes import Guard, Number, Term, is_concrete
from irscan.symbolic.terms import Terms, concrete

# Events in one replay. It keeps a vector for each, so this bounds the memory at about a gigabyte.
_MAX_EVENTS = 200_000
# Blocks run in a replay that is to reach the kernel's end: a few for each event.
_MAX_BLOCKS = 1_000_000
# With these flags another build may round differently.
_INEXACT = frozenset(["fast", "arcp", "afn"])
_EventT = TypeVar("_EventT", bound=Event)

UNKNOWN_BARRIER = "whether a barrier is reached depends on values that the replay cannot compute"
TOO_LONG = "the replay was cut short"


class ReplaySites(Sites):
    def loop_facts(self, loop: Loop) -> LoopFacts:
        """A loop that fills a local array is run in full, since an optimized build has it unrolled and exact."""
        facts = super().loop_facts(loop)
        return facts._replace(is_cooperative=facts.is_cooperative or bool(facts.slots))

    def watched_spaces(self, pointer: Value) -> list[str]:
        """No other thread sees the stack."""
        return sorted(self.origins.spaces(pointer) - {"private"})


class _Algebra(Algebra):
    """Gives each buffer an address, so that pointers compare with null and survive a trip through an integer."""

    def __init__(self, machine: "Machine") -> None:
        super().__init__(machine.terms)
        self._machine = machine

    def number(self, value: Result, bits: int) -> Number:
        if isinstance(value, Pointer):
            plain = []
            for address in value.addresses:
                if (key := self._machine.keys.get(address.object)) and address.object.space == "global":
                    offset = self.terms.binary("add", 64, address.offset, self._machine.scenario.base(key))
                    address = Address(address.when, self.null, offset, address.noalias_calls)
                plain.append(address)
            value = Pointer(tuple(plain))
        return super().number(value, bits)

    def pointer(self, value: Result, of: Type) -> Pointer:
        if isinstance(value, int | Term) and is_concrete(value) and of.space != LDS_SPACE:
            scenario = self._machine.scenario
            if key := scenario.buffer_at(value if isinstance(value, int) else int(value.lanes[0])):
                return self.point_at(self._machine.buffer(key), self.terms.binary("sub", 64, value, scenario.base(key)))
        return super().pointer(value, of)


class _Builtins(Builtins):
    def __init__(self, machine: "Machine", sites: Sites, launch: Launch) -> None:
        super().__init__(machine, sites, launch)
        self._scenario = machine.scenario

    def per_axis(self, name: str, axis: int, bits: int) -> Number:
        value = super().per_axis(name, axis, bits)
        if name not in ("block_id", "block_count") or isinstance(value, int):
            return value
        label = (value.args[0] if value.args else value).label
        return self._scenario.chosen.get(label, 0 if name == "block_id" else 2)


class Machine(Values):
    """`hidden` loads yield unknowns, which shows what depends on them."""

    def __init__(self, sites: Sites, launch: Launch, scenario: Scenario, hidden: Collection[Instruction]) -> None:
        super().__init__(sites, launch, Terms(launch.threads))
        self.threads = launch.threads
        self.scenario = scenario
        self.algebra = _Algebra(self)
        self.objects = Objects(sites.kernel, self.algebra)
        self.builtins = _Builtins(self, sites, launch)
        self.memory = self.simulated = SimulatedMemory(self, sites, hidden)
        self.keys: dict[MemoryObject, str] = {self.algebra.some_lds: ANY_LDS}
        self.writes: dict[str, list[MemoryEvent]] = {"lds": [], "global": []}
        self.barriers: list[Barrier] = []
        self.barrier_times: list[int] = []
        self._buffers: dict[str, MemoryObject] = {}
        self._touches: dict[MemoryEvent, list[Touch]] = {}

    def key_of(self, target: MemoryObject) -> str:
        """Empty for a buffer that a pointer of unknown value points into."""
        if target.variable and target not in self.keys:
            is_dynamic = target.space == "lds" and target.variable.external
            self._name(target, "dynamic LDS" if is_dynamic else "@" + target.variable.name)
        return self.keys.get(target, "")

    def buffer(self, key: str) -> MemoryObject:
        if key not in self._buffers:
            self._name(MemoryObject("global", "a buffer"), key)
        return self._buffers[key]

    def _name(self, target: MemoryObject, key: str) -> None:
        self.keys[target] = key
        self._buffers[key] = target

    def phase_at(self, time: int) -> int:
        return bisect_left(self.barrier_times, time)

    def touches_of(self, event: MemoryEvent) -> list[Touch]:
        if event not in self._touches:
            phase = self.phase_at(event.frame.time(event.instruction))
            self._touches[event] = [Touch.of(a, self.key_of(a.object), phase, self.threads) for a in event.accesses]
        return self._touches[event]

    def fixed(self, value: Constant | GlobalRef | Argument, frame: Frame, path: Path) -> Result:
        result, (of, offset) = super().fixed(value, frame, path), value.type.at(path)
        if isinstance(value, Constant):
            is_float = value.kind == "float" and of.bits in floats.WIDTHS
            return floats.from_literal(value.text, of.bits) if is_float else result
        if isinstance(result, Pointer):
            target = result.addresses[0].object
            if not self.key_of(target) and isinstance(value, Argument):
                self._name(target, f"argument {value.index}+{offset}")
        elif isinstance(value, Argument) and not of.members and of.bits <= 64:
            leaf = result if isinstance(result, int | Term) else result.atom.args[0]
            number = self.scenario.argument((value.index, offset), getattr(leaf, "label", ""), of)
            return self.algebra.coerce(number, of)
        return result

    def compute(self, instruction: Instruction, frame: Frame, path: Path) -> Result:
        name = instruction.opcode
        if name == "call" and instruction.type.kind in ("float", "vector"):
            name = floats.operation_of(self.sites.symbol(instruction))
        if name in floats.OPERATIONS and (known := self._float(name, instruction, frame, path)) is not None:
            return known
        return super().compute(instruction, frame, path)

    def _float(self, name: str, instruction: Instruction, frame: Frame, path: Path) -> Result | None:
        of, source = instruction.type.at(path)[0], instruction.operands[0].type.at(path)[0]
        if of.members or (name == "fdiv" and not _INEXACT.isdisjoint(instruction.keywords)):
            return None
        active = frame.guard(instruction).may if instruction.block else -1
        numbers = [self.algebra.number(self.of(each, frame, path), source.bits) for each in instruction.operands]
        operands = [settle(number, active) for number in numbers]
        predicate, lanes = instruction.keywords[-1] if instruction.keywords else "", None
        if all(map(is_concrete, operands)):
            lanes = floats.evaluate(name, predicate, list(map(concrete, operands)), source.bits, of.bits)
        if lanes is None:
            unknown = self.algebra.function_of((name, predicate), of.bits, operands, UNMODELLED)
            return self.algebra.coerce(unknown, of)
        return self.algebra.coerce(self.terms.known(np.resize(lanes, self.threads), of.bits), of)


class _Stop(Exception):
    pass


class _Recorder(Recorder):
    """Ends the run where barrier phases can no longer be counted, or where it has gone on long enough."""

    def __init__(self, sites: Sites, machine: Machine, barriers: int | None) -> None:
        super().__init__(sites, machine)
        self._machine = machine
        self._barriers = barriers
        self.run = Replay(machine, self.events)

    def record(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        self._frame = frame
        super().record(site, frame, guard)

    def add(self, event: _EventT) -> _EventT:
        machine, run = self._machine, self.run
        if isinstance(event, Barrier) and event.id == WORKGROUP and event.kind != "signal":
            run.last_barrier = event.guard
            if not event.guard.must and not self.is_beyond:
                run.cut = UNKNOWN_BARRIER
            elif self.is_beyond or len(machine.barriers) == self._barriers:
                run.cut = TOO_LONG
            else:
                machine.barriers.append(event)
                machine.barrier_times.append(self._frame.time(event.instruction))
        elif isinstance(event, MemoryEvent) and event.writes:
            machine.writes[event.space].append(event)
        elif isinstance(event, Call) and event.writes_global:
            run.frames[event] = self._frame
        if run.cut or len(self.events) > _MAX_EVENTS:
            run.cut = run.cut or TOO_LONG
            raise _Stop
        return super().add(event)


@dataclass
class Replay:
    machine: Machine
    events: list[Event]
    cut: str = ""
    """Why the run ended before the kernel did; empty if it did not."""
    last_barrier: Guard | None = None
    """The condition of the last barrier met. One at which the run ended is not among the events."""
    frames: dict[Event, Frame] = field(default_factory=dict)
    """Where to find the operands of each call that may write global memory."""

    @property
    def phases(self) -> int:
        """How many phases ran to their end."""
        return len(self.machine.barriers) + (not self.cut)


def replay(
    sites: Sites,
    launch: Launch,
    scenario: Scenario,
    hidden: Collection[Instruction] = (),
    barriers: int | None = None,
    is_thorough: bool = False,
) -> Replay:
    """The run ends at the barrier after the first `barriers`. A thorough one runs long loops out."""
    machine = Machine(sites, launch, scenario, hidden)
    recorder = _Recorder(sites, machine, barriers)
    with suppress(_Stop):
        run_kernel(sites, launch, recorder, LoopLimits(_MAX_EVENTS, _MAX_BLOCKS) if is_thorough else DEFAULT_LIMITS)
    return recorder.run
