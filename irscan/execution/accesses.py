"""Makes memory events, whose addresses are worked out only when an analysis asks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from irscan.execution.events import Access, AccessKind, Event, MemoryEvent, Pointer
from irscan.execution.frames import Frame
from irscan.execution.values import Values
from irscan.ir.model import Instruction
from irscan.symbolic.nodes import Guard, Number, Term


class Accesses:
    def __init__(self, values: Values, add: Callable[[Event], object]) -> None:
        self._values = values
        self._guards = values.terms.guards
        self._add = add

    def event(
        self,
        site: Instruction,
        frame: Frame,
        guard: Guard,
        kind: AccessKind,
        space: str,
        size: int | None,
        pointer: Callable[[], Pointer],
    ) -> MemoryEvent:
        """A plain access, to be completed and then added. Without a size, it may touch any byte of its object."""
        return MemoryEvent(site, guard, frame, kind, space, size, _Resolver(self, pointer))

    def add(self, event: MemoryEvent) -> None:
        if event.kind != "read":
            self._values.memory.record_change(event.frame.time(event.instruction))
        self._add(event)

    def resolve(self, pointer: Pointer, event: MemoryEvent) -> list[Access]:
        accesses = []
        for address in pointer.addresses:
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


@dataclass(slots=True)
class _Resolver:
    accesses: Accesses
    pointer: Callable[[], Pointer]

    def __call__(self, event: MemoryEvent) -> list[Access]:
        return self.accesses.resolve(self.pointer(), event)
