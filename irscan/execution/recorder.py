"""Turns the instructions that a kernel executes into events."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar, cast

from irscan.execution import events
from irscan.execution.events import WORKGROUP, Access, AccessKind, Event, MemoryEvent, NoaliasCall, Pointer
from irscan.execution.frames import Frame
from irscan.execution.values import Values
from irscan.ir.metadata import attachment
from irscan.ir.model import Instruction, Value, constant_int
from irscan.ir.types import LDS_SPACE, Type
from irscan.lowering.skeleton import ASSUME, COPY_INTRINSICS, DIVISOR, LEAVE, RESTRICT, SCOPE
from irscan.patterns.model import SCOPES, Effect
from irscan.program.sites import MARKERS, Sites, pointer_operands
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import Guard, Number, Term

_ORDERS = {"unordered": "relaxed", "monotonic": "relaxed"} | {
    order: order for order in ("acquire", "release", "acq_rel", "seq_cst")
}
_SCOPES = {"": "system", "block": "workgroup", "device": "agent"} | {scope: scope for scope in SCOPES}
_OPENCL_ORDERS: dict[int | None, str] = {0: "relaxed", 2: "acquire", 3: "release", 4: "acq_rel"}
_OPENCL_SCOPES: dict[int | None, str] = {0: "singlethread", 1: "workgroup", 2: "agent", 4: "wavefront"}
_KINDS: dict[str, AccessKind] = {"load": "read", "store": "write", "atomicrmw": "update", "cmpxchg": "update"}
_BOTH_SPACES = frozenset(["lds", "global"])
_LDS_POINTER = Type("ptr", 32, space=LDS_SPACE)
_Result = TypeVar("_Result")
_EventT = TypeVar("_EventT", bound=Event)


def _order(instruction: Instruction) -> str:
    return next((_ORDERS[word] for word in instruction.keywords if word in _ORDERS), "")


def _scope(instruction: Instruction) -> str:
    return _SCOPES.get(instruction.scope.removesuffix("one-as").rstrip("-"), "system")


@dataclass(slots=True)
class _Later(Generic[_Result]):
    """A value to compute if anyone asks. There are several for each access, and a `partial` is four objects."""

    compute: Callable[[Value, Frame], _Result]
    value: Value
    frame: Frame

    def __call__(self) -> _Result:
        return self.compute(self.value, self.frame)


@dataclass(slots=True)
class _Resolver:
    recorder: "Recorder"
    pointer: Callable[[], Pointer]

    def __call__(self, event: MemoryEvent) -> list[Access]:
        return self.recorder.resolve(self.pointer, event)


class Recorder:
    def __init__(self, sites: Sites, values: Values) -> None:
        self.events: list[Event] = []
        self.is_beyond = False
        self._sites = sites
        self._values = values
        self._pointer, self._number = values.pointer, values.number
        self._guards = values.terms.guards
        self._open: dict[int, list[NoaliasCall]] = {}
        self._joined: str | None = None
        self._plans: dict[Instruction, tuple[list[str], list[Instruction]]] = {}

    @property
    def values(self) -> Values:
        return self._values

    def add(self, event: _EventT) -> _EventT:
        event.index, event.is_beyond = len(self.events), self.is_beyond
        self.events.append(event)
        return event

    def record(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        if site not in self._plans:
            watched = self._sites.watched_spaces(pointer_operands(site)[0]) if site.opcode in _KINDS else []
            self._plans[site] = watched, self._sites.written_slots(site)
        spaces, slots = self._plans[site]
        is_copy = site.opcode == "call" and site.callee.startswith(COPY_INTRINSICS)
        for slot in slots:
            self._values.memory.record_write(slot, site, frame, is_copy or site.opcode == "store")
        if site.opcode in _KINDS:
            for space in spaces:
                self._plain_access(site, frame, guard, space)
        elif site.opcode == "fence":
            self._values.memory.record_change(frame.time(site))
            self.add(events.Fence(site, guard, _order(site), _scope(site), self._fenced_spaces(site)))
        elif is_copy:
            self._copy(site, frame, guard)
        elif site.callee in MARKERS:
            self._marker(site, frame, guard)
        else:
            self._call(site, frame, guard)

    def _fenced_spaces(self, fence: Instruction) -> frozenset[str]:
        if fence.scope.endswith("one-as"):
            return frozenset(["global"])
        metadata = self._sites.kernel.module.metadata
        reference = attachment(self._sites.kernel.input_text(fence), "mmra")
        tags = " ".join(metadata.node(each) for each in [reference, *metadata.items(reference)] if each[:1] == "!")
        named = re.findall(r'"amdgpu-(?:synchronize-)?as", !"(\w+)"', tags)
        return frozenset("lds" if name == "local" else name for name in named) or _BOTH_SPACES

    def _access(
        self,
        site: Instruction,
        frame: Frame,
        guard: Guard,
        kind: AccessKind,
        space: str,
        size: int | None,
        pointer: Callable[[], Pointer],
        **properties: Any,
    ) -> None:
        if kind != "read":
            self._values.memory.record_change(frame.time(site))
        self.add(MemoryEvent(site, guard, frame, kind, space, size, _Resolver(self, pointer), **properties))

    def resolve(self, pointer: Callable[[], Pointer], event: MemoryEvent) -> list[Access]:
        accesses = []
        for address in pointer().addresses:
            if address.object.space != event.space:
                continue
            start = self._values.algebra.unknown(64) if event.size is None else address.offset
            guard = self._guards.both(event.guard, address.when)
            for when, offset in self._picks(guard, start) if event.space == "lds" else [(guard, start)]:
                accesses.append(Access(event, when, address.object, offset, event.size or 1, address.noalias_calls))
        return [access for access in accesses if access.guard.may]

    def _picks(self, guard: Guard, offset: Number) -> Iterator[tuple[Guard, Number]]:
        """Splits a choice among known offsets, and wraps them to the 32 bits of an LDS address."""
        terms = self._values.terms
        if isinstance(offset, Term) and offset.op == "select" and offset.choices:
            yield from self._picks(self._guards.both(guard, offset.args[0]), offset.args[1])
            yield from self._picks(self._guards.without(guard, offset.args[0]), offset.args[2])
        elif isinstance(offset, int) or offset.op == "lanes":
            yield guard, terms.cast("sext", 32, 64, terms.cast("trunc", 64, 32, offset))
        else:
            yield guard, offset

    def _plain_access(self, site: Instruction, frame: Frame, guard: Guard, space: str) -> None:
        kind = _KINDS[site.opcode]
        data = site if kind == "read" else site.operands[0 if kind == "write" else 1]
        self._access(
            site,
            frame,
            guard,
            kind,
            space,
            data.type.size,
            _Later(self._pointer, site.operands[kind == "write"], frame),
            stored=_Later(self._number, data, frame) if kind == "write" else None,
            result=_Later(self._number, site, frame) if kind != "write" else None,
            order=_order(site),
            scope=_scope(site),
            is_volatile="volatile" in site.keywords,
        )

    def _copy(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        values, origins = self._values, self._sites.origins
        destination, source, length = site.operands[:3]
        sides: list[tuple[AccessKind, Value]] = [("read", source)] if source.type.kind == "ptr" else []
        for kind, pointer in [*sides, ("write", destination)]:
            for space in self._sites.watched_spaces(pointer):
                size = values.number(length, frame)
                if size != 0:
                    # The source's address stands for the bytes copied: threads that agree on it store the same.
                    is_shared = source.type.kind != "ptr" or "private" not in origins.spaces(source)
                    self._access(
                        site,
                        frame,
                        guard,
                        kind,
                        space,
                        size if isinstance(size, int) else None,
                        partial(values.pointer, pointer, frame),
                        stored=partial(values.number, source, frame) if is_shared else None,
                    )

    def _marker(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        module, values = self._sites.kernel.module, self._values
        numbers = [constant_int(operand) or 0 for operand in site.operands]
        if site.callee == RESTRICT:
            function, pointer = module.by_number[numbers[1]], partial(values.pointer, site.operands[0], frame)
            noalias_call = self.add(NoaliasCall(site, guard, function.symbol, numbers[2], function, pointer))
            values.builtins.noalias_calls[site, frame] = noalias_call
            self._open.setdefault(function.number, []).append(noalias_call)
        elif site.callee == LEAVE:
            for noalias_call in self._open.pop(numbers[0], []):
                noalias_call.end = len(self.events) - 1
        elif site.callee == DIVISOR:
            self.add(events.Divide(site, guard, partial(values.number, site.operands[0], frame)))
        elif site.callee == ASSUME:
            self._guards.require(
                self._guards.negate(self._guards.without(guard, values.condition(site.operands[0], frame)))
            )
        elif site.callee == SCOPE:
            self.add(events.ScopeStart(site, guard))
        else:
            constants = values.builtins.operands(site, frame)
            self.add(events.Call(site, guard, module.by_number[numbers[0]].symbol, lambda n: constants(n + 1)))

    def _call(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        effects = self._sites.effects(site)
        names = {effect.name for effect in effects}
        is_opaque = bool(names & {"unknown", "unlisted"})
        if "sideeffect" in site.keywords:
            self.add(events.CompilerBarrier(site, guard))
        call = events.Call(site, guard, self._sites.symbol(site), self._values.builtins.operands(site, frame))
        call.reads_global, call.is_unknown = "global_read" in names, "unknown" in names
        call.writes_global = is_opaque or "global_write" in names
        self.add(call)
        if is_opaque or names & {"barrier", "wait", "wave_barrier"}:
            self._values.memory.record_change(frame.time(site))
        for pointer in pointer_operands(site) if is_opaque or call.reads_global else ():
            if "lds" in self._sites.origins.spaces(pointer):
                kind: AccessKind = "update" if is_opaque else "read"
                self._access(site, frame, guard, kind, "lds", None, partial(self._values.pointer, pointer, frame))
        for effect in effects:
            self._effect(effect, site, frame, guard)

    def _effect(self, effect: Effect, site: Instruction, frame: Frame, guard: Guard) -> None:
        constants = self._values.builtins.operands(site, frame)
        match effect.name:
            case "barrier" | "signal" | "wait":
                self._barrier(effect, site, frame, guard)
            case "join":
                self._joined = self._barrier_name(effect, site, frame)
            case "wave_barrier":
                self.add(events.WaveBarrier(site, guard))
            case "commit":
                self.add(events.Commit(site, guard))
            case "fence":
                spaces = frozenset(space for space in _BOTH_SPACES if effect.number(space, constants, 1) != 0)
                order = effect.word("order") or _OPENCL_ORDERS.get(effect.number("order", constants), "seq_cst")
                scope = effect.word("scope") or _OPENCL_SCOPES.get(effect.number("scope", constants), "system")
                if order != "relaxed":
                    self.add(events.Fence(site, guard, order, scope, spaces))
            case "drain":
                # A count that is not a constant is taken to be enough.
                leave = effect.number("leave", constants) or 0
                if leave != effect.number("never", constants):
                    self.add(events.Drain(site, guard, effect.word("counter"), leave))
            case "lds" | "lds_unknown" | "atomic":
                self._described_access(effect, site, frame, guard)

    def _barrier_name(self, effect: Effect, site: Instruction, frame: Frame) -> str | None:
        index = effect.operand("object") or 0
        addresses = self._values.pointer(site.operands[index], frame).addresses if index < len(site.operands) else ()
        if len(addresses) != 1 or not isinstance(addresses[0].offset, int):
            return None
        return addresses[0].object.name + (f"+{addresses[0].offset}" if addresses[0].offset else "")

    def _barrier(self, effect: Effect, site: Instruction, frame: Frame, guard: Guard) -> None:
        constants = self._values.builtins.operands(site, frame)
        number = effect.number("id", constants, WORKGROUP)
        threads = (effect.number("threads", constants) or 0) if "threads" in effect.arguments else None
        name: int | str | None = number
        if "object" in effect.arguments:
            name = self._barrier_name(effect, site, frame)
        elif threads is None and number is not None and number >= 0:
            # AMDGPU: id 0 does nothing, and a wait on a named barrier is one on the barrier last joined.
            if number == 0:
                return
            name = self._joined if effect.name == "wait" and self._joined else number
        is_elected = bool(effect.number("elected", constants))
        self.add(events.Barrier(site, guard, cast(Any, effect.name), name, threads, is_elected))

    def _described_access(self, effect: Effect, site: Instruction, frame: Frame, guard: Guard) -> None:
        values, terms, constants = self._values, self._values.terms, self._values.builtins.operands(site, frame)
        kind, index = cast(AccessKind, effect.word("kind", "update")), effect.operand("pointer")
        if index is None or not 0 <= index < len(site.operands):
            anywhere = partial(values.algebra.point_at, values.algebra.some_lds)
            self._access(site, frame, guard, kind, "lds", None, anywhere, counter=effect.word("counter"))
            return
        pointer, size = site.operands[index], effect.number("size", constants, site.type.size or None)
        if effect.name == "atomic":
            for space in sorted(self._sites.origins.spaces(pointer) - {"private"}):
                located, result = partial(values.pointer, pointer, frame), _Later(self._number, site, frame)
                self._access(site, frame, guard, kind, space, size, located, order="relaxed", result=result)
            return
        is_per_wave = bool(effect.number("per_lane", constants))
        distance: Number = (effect.number("offset", constants) or 0) & ones(64)
        if is_per_wave and size:
            # Loads of up to four bytes fill a word per lane, and wider ones sixteen bytes.
            step = terms.binary("mul", 64, values.builtins.lane(64), 4 if size <= 4 else 16)
            distance, size = terms.binary("add", 64, distance, step), max(size, 4)

        def locate() -> Pointer:
            # Assembly takes the address as a plain number.
            start = values.algebra.pointer(values.of(pointer, frame), _LDS_POINTER)
            if is_per_wave:
                start = values.algebra.pointer(values.builtins.first_lane(start, guard), pointer.type)
            return values.algebra.moved(start, distance)

        self._access(
            site,
            frame,
            guard,
            kind,
            "lds",
            size,
            locate,
            counter=effect.word("counter"),
            is_per_wave=is_per_wave,
            order="relaxed" if kind == "update" else "",
            is_transposed="size" not in effect.arguments,
        )
