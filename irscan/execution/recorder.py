"""Turns the instructions that a kernel executes into events."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from irscan.core.errors import UnsupportedError
from irscan.execution import events
from irscan.execution.accesses import Accesses
from irscan.execution.atomics import atomic_operation
from irscan.execution.described import BOTH_SPACES, DescribedCalls
from irscan.execution.events import AccessKind, Event, NoaliasCall
from irscan.execution.frames import Frame
from irscan.execution.values import Values
from irscan.ir.metadata import attachment
from irscan.ir.model import Instruction, Value, constant_int
from irscan.lowering.skeleton import ASSUME, COPY_INTRINSICS, DIVISOR, LEAVE, RESTRICT, SCOPE, WATCH
from irscan.patterns.model import SCOPES
from irscan.program.sites import MARKERS, Sites, pointer_operands
from irscan.symbolic.nodes import Guard

_ORDERS = {"unordered": "relaxed", "monotonic": "relaxed"} | {
    order: order for order in ("acquire", "release", "acq_rel", "seq_cst")
}
_SCOPES = {"": "system", "block": "workgroup", "device": "agent"} | {scope: scope for scope in SCOPES}
_KINDS: dict[str, AccessKind] = {"load": "read", "store": "write", "atomicrmw": "update", "cmpxchg": "update"}
# Up to these versions clang writes CUDA's relaxed atomics as `seq_cst`, and NVPTX's back end emits them as relaxed.
_LAST_CLANG_TO_DROP_ORDER = {"atomicrmw": 22, "cmpxchg": 20}
_Result = TypeVar("_Result")
_EventT = TypeVar("_EventT", bound=Event)


def _scope(instruction: Instruction) -> str:
    name = instruction.scope.removesuffix("one-as").rstrip("-")
    if name not in _SCOPES:
        raise UnsupportedError(f"the synchronization scope `{instruction.scope}` is not known")
    return _SCOPES[name]


@dataclass(slots=True)
class _Later(Generic[_Result]):
    """A value to compute if anyone asks. There are several for each access, and a `partial` is four objects."""

    compute: Callable[[Value, Frame], _Result]
    value: Value
    frame: Frame

    def __call__(self) -> _Result:
        return self.compute(self.value, self.frame)


class Recorder:
    def __init__(self, sites: Sites, values: Values) -> None:
        self.events: list[Event] = []
        self.is_beyond = False
        self._sites = sites
        self._values = values
        self._pointer, self._number = values.pointer, values.number
        self._guards = values.terms.guards
        self._open: dict[int, list[NoaliasCall]] = {}
        self._accesses = Accesses(values, self.add)
        self._described = DescribedCalls(sites, values, self._accesses, self.add)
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
            self.add(events.Fence(site, guard, self._order(site), _scope(site), self._fenced_spaces(site)))
        elif is_copy:
            self._copy(site, frame, guard)
        elif site.callee in MARKERS:
            self._marker(site, frame, guard)
        elif site.opcode == "call":
            self._described.record(site, frame, guard)
        else:
            raise UnsupportedError(f"the instruction `{site.opcode}` is not supported")

    def _order(self, site: Instruction) -> str:
        order = next((_ORDERS[word] for word in site.keywords if word in _ORDERS), "")
        if order == "seq_cst" and not site.scope and self._sites.calls.target.family == "nvptx":
            version = self._sites.kernel.module.producer_major
            if version is not None and version <= _LAST_CLANG_TO_DROP_ORDER.get(site.opcode, 0):
                return "relaxed"
        return order

    def _fenced_spaces(self, fence: Instruction) -> frozenset[str]:
        if fence.scope.endswith("one-as"):
            return frozenset(["global"])
        metadata = self._sites.kernel.module.metadata
        reference = attachment(self._sites.kernel.input_text(fence), "mmra")
        tags = " ".join(metadata.node(each) for each in [reference, *metadata.items(reference)] if each[:1] == "!")
        named = re.findall(r'"amdgpu-(?:synchronize-)?as", !"(\w+)"', tags)
        return frozenset("lds" if name == "local" else name for name in named) or BOTH_SPACES

    def _plain_access(self, site: Instruction, frame: Frame, guard: Guard, space: str) -> None:
        kind = _KINDS[site.opcode]
        data = site if kind == "read" else site.operands[0 if kind == "write" else 1]
        pointer = _Later(self._pointer, site.operands[kind == "write"], frame)
        event = self._accesses.event(site, frame, guard, kind, space, data.type.size, pointer)
        if kind == "write":
            event.stored = _Later(self._number, data, frame)
        else:
            event.result = _Later(self._number, site, frame)
        if kind == "update":
            event.operation = atomic_operation(" ".join((site.opcode, *site.keywords)))
        if site.keywords:
            event.order, event.scope, event.is_volatile = self._order(site), _scope(site), "volatile" in site.keywords
        self._accesses.add(event)

    def _copy(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        values, origins = self._values, self._sites.origins
        destination, source, length = site.operands[:3]
        sides: list[tuple[AccessKind, Value]] = [("read", source)] if source.type.kind == "ptr" else []
        for kind, pointer in [*sides, ("write", destination)]:
            for space in self._sites.watched_spaces(pointer):
                if (size := values.number(length, frame)) == 0:
                    return
                known, start = size if isinstance(size, int) else None, _Later(self._pointer, pointer, frame)
                event = self._accesses.event(site, frame, guard, kind, space, known, start)
                # The source's address stands for the bytes copied: threads that agree on it store the same.
                if source.type.kind != "ptr" or "private" not in origins.spaces(source):
                    event.stored = _Later(self._number, source, frame)
                self._accesses.add(event)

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
            values.terms.require(
                self._guards.negate(self._guards.without(guard, values.condition(site.operands[0], frame)))
            )
        elif site.callee == SCOPE:
            self.add(events.ScopeStart(site, guard))
        else:
            assert site.callee == WATCH
            constants = values.builtins.operands(site, frame)
            self.add(events.Call(site, guard, module.by_number[numbers[0]].symbol, lambda n: constants(n + 1)))
