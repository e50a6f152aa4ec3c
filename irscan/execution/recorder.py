"""Turns the instructions that a kernel executes into events."""

import re
from functools import partial
from typing import TypeVar

from irscan.core.errors import UnsupportedError
from irscan.execution import events
from irscan.execution.accesses import Accesses, OfOperands
from irscan.execution.atomics import atomic_operation
from irscan.execution.described import BOTH_SPACES, DescribedCalls
from irscan.execution.events import AccessKind, Event, MemoryEvent, MemoryObject, NoaliasCall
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
_EventT = TypeVar("_EventT", bound=Event)


def _scope(instruction: Instruction) -> str:
    name = instruction.scope.removesuffix("one-as").rstrip("-")
    if name not in _SCOPES:
        raise UnsupportedError(f"the synchronization scope `{instruction.scope}` is not known")
    return _SCOPES[name]


class _Plan:
    """What each run of a site does, as far as the code alone tells."""

    def __init__(self, slots: list[MemoryObject], is_copy: bool) -> None:
        self.slots = slots
        """The stack slots that it may write."""
        self.is_copy = is_copy
        self.accesses: list[MemoryEvent] = []
        """For a load, store or atomic, the events of its first run, on which the others are modelled."""


class Recorder:
    __deletable__ = ("_accesses", "_described")

    def __init__(self, sites: Sites, values: Values) -> None:
        self.events: list[Event] = []
        self.is_beyond = False
        self._sites = sites
        self._values = values
        self._guards = values.terms.guards
        self._open: dict[int, list[NoaliasCall]] = {}
        self._accesses = Accesses(values, self.add)
        self._described = DescribedCalls(sites, values, self._accesses, self.add)
        self._plans: dict[Instruction, _Plan] = {}

    @property
    def values(self) -> Values:
        return self._values

    def add(self, event: _EventT) -> _EventT:
        event.index, event.is_beyond = len(self.events), self.is_beyond
        self.events.append(event)
        return event

    def finish(self) -> None:
        """Lets go of what only further runs need."""
        self._plans.clear()
        del self._accesses, self._described

    def record(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        plan = self._plans.get(site)
        if plan is None:
            plan = self._plans[site] = self._plan(site, frame, guard)
        if site.opcode != "load":
            memory, time = self._values.memory, frame.time(site)
            memory.changes.note_site(site, time, guard)
            for slot in plan.slots:
                memory.record_write(slot, site, time, frame if plan.is_copy or site.opcode == "store" else None)
        if site.opcode in _KINDS:
            for first in plan.accesses:
                event = MemoryEvent(site, guard, frame, first.kind, first.space, first.size, first.details)
                if site.keywords:
                    event.order, event.scope = first.order, first.scope
                    event.operation, event.is_volatile = first.operation, first.is_volatile
                self._accesses.add(event)
        elif site.opcode == "fence":
            self._values.memory.record_change(frame.time(site))
            self.add(events.Fence(site, guard, self._order(site), _scope(site), self._fenced_spaces(site)))
        elif plan.is_copy:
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

    def _plan(self, site: Instruction, frame: Frame, guard: Guard) -> _Plan:
        slots = [self._values.objects.of_slot(each) for each in self._sites.written_slots(site)]
        plan = _Plan(slots, site.opcode == "call" and site.callee.startswith(COPY_INTRINSICS))
        if site.opcode in _KINDS:
            spaces = self._sites.watched_spaces(pointer_operands(site)[0])
            plan.accesses = [self._plain_access(site, frame, guard, space) for space in spaces]
        return plan

    def _plain_access(self, site: Instruction, frame: Frame, guard: Guard, space: str) -> MemoryEvent:
        kind = _KINDS[site.opcode]
        data = site if kind == "read" else site.operands[0 if kind == "write" else 1]
        if kind == "write":
            details = OfOperands(self._accesses, site.operands[1], data, None)
        else:
            details = OfOperands(self._accesses, site.operands[0], None, site)
        event = MemoryEvent(site, guard, frame, kind, space, data.type.size, details)
        if kind == "update":
            event.operation = atomic_operation(" ".join((site.opcode, *site.keywords)))
        if site.keywords:
            event.order, event.scope, event.is_volatile = self._order(site), _scope(site), "volatile" in site.keywords
        return event

    def _copy(self, site: Instruction, frame: Frame, guard: Guard) -> None:
        values, origins = self._values, self._sites.origins
        destination, source, length = site.operands[:3]
        sides: list[tuple[AccessKind, Value]] = [("read", source)] if source.type.kind == "ptr" else []
        for kind, pointer in [*sides, ("write", destination)]:
            for space in self._sites.watched_spaces(pointer):
                if (size := values.number(length, frame)) == 0:
                    return
                # The source's address stands for the bytes copied: threads that agree on it store the same.
                is_told = source.type.kind != "ptr" or "private" not in origins.spaces(source)
                details = OfOperands(self._accesses, pointer, source if is_told else None, None)
                known = size if isinstance(size, int) else None
                self._accesses.add(MemoryEvent(site, guard, frame, kind, space, known, details))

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
