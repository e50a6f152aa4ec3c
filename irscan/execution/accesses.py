"""Makes memory events, whose addresses are worked out only when an analysis asks."""

from collections.abc import Callable

from irscan.execution.events import Access, Event, MemoryEvent, Pointer
from irscan.execution.frames import Frame
from irscan.execution.values import Values
from irscan.ir.model import Value
from irscan.symbolic.nodes import Guard, Number, Term


class Accesses:
    def __init__(self, values: Values, add: Callable[[Event], object]) -> None:
        self.values = values
        self._guards = values.terms.guards
        self._add = add
        self._addresses: dict[Number, Number] = {}

    def add(self, event: MemoryEvent) -> None:
        if event.kind != "read":
            self.values.memory.record_change(event.frame.time(event.instruction))
        self._add(event)

    def resolve(self, pointer: Pointer, event: MemoryEvent) -> list[Access]:
        """Without a size, the event may touch any byte of its object."""
        accesses = []
        for address in pointer.addresses:
            if address.object.space != event.space:
                continue
            start = self.values.algebra.unknown(64) if event.size is None else address.offset
            guard = self._guards.both(event.guard, address.when)
            for when, offset in self._picks(guard, start) if event.space == "lds" else [(guard, start)]:
                if when.may:
                    accesses.append(Access(event, when, address.object, offset, event.size or 1, address.noalias_calls))
        return accesses

    def _picks(self, guard: Guard, offset: Number) -> list[tuple[Guard, Number]]:
        """Splits a choice among known offsets, and wraps them to the 32 bits of an LDS address."""
        if isinstance(offset, Term) and offset.op == "select" and offset.choices:
            condition, then, otherwise = offset.args
            picks = self._picks(self._guards.both(guard, condition), then)
            return picks + self._picks(self._guards.without(guard, condition), otherwise)
        if isinstance(offset, int) or offset.op == "lanes":
            return [(guard, self._as_lds_address(offset))]
        return [(guard, offset)]

    def _as_lds_address(self, offset: Number) -> Number:
        address = self._addresses.get(offset)
        if address is None:
            terms, largest = self.values.terms, offset if isinstance(offset, int) else int(offset.lanes.max())
            address = terms.cast("sext", 32, 64, terms.cast("trunc", 64, 32, offset)) if largest >> 31 else offset
            self._addresses[offset] = address
        return address


class OfOperands:
    """The `Details` that all runs of a load, store, atomic or copy share."""

    def __init__(self, accesses: Accesses, pointer: Value, stored: Value | None, result: Value | None) -> None:
        self._accesses = accesses
        self._pointer = pointer
        self._stored = stored
        self._result = result

    def accesses(self, event: MemoryEvent) -> list[Access]:
        return self._accesses.resolve(self._accesses.values.pointer(self._pointer, event.frame), event)

    def stored(self, frame: Frame) -> Number | None:
        return None if self._stored is None else self._accesses.values.number(self._stored, frame)

    def result(self, frame: Frame) -> Number | None:
        return None if self._result is None else self._accesses.values.number(self._result, frame)


class OfEffect:
    """The `Details` of one run of a call that patterns describe."""

    def __init__(
        self,
        accesses: Accesses,
        pointer: Callable[[], Pointer],
        stored: Callable[[], Number] | None,
        result: Value | None,
    ) -> None:
        self._accesses = accesses
        self._pointer = pointer
        self._stored = stored
        self._result = result

    def accesses(self, event: MemoryEvent) -> list[Access]:
        return self._accesses.resolve(self._pointer(), event)

    def stored(self, frame: Frame) -> Number | None:
        return None if self._stored is None else self._stored()

    def result(self, frame: Frame) -> Number | None:
        return None if self._result is None else self._accesses.values.number(self._result, frame)
