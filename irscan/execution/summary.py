"""The value of a loop variable in the iteration that stands for all those not run one by one."""

from typing import TYPE_CHECKING

from irscan.execution.algebra import UNMODELLED, Result
from irscan.execution.events import Pointer
from irscan.execution.frames import Frame
from irscan.execution.variables import THREAD_EFFECTS
from irscan.ir.model import Instruction, Value
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Number

if TYPE_CHECKING:
    from irscan.execution.values import Path, Values

# Enough for a pipeline that rotates through four buffers.
_MAX_PERIOD = 4


class LaterValue:
    """Exact for a variable that cycles, counts, doubles or halves; otherwise unknown but for its uniformity."""

    def __init__(self, values: "Values", phi: Instruction, frame: Frame, path: "Path") -> None:
        assert frame.previous is not None and frame.summary is not None
        self._values = values
        self._phi = phi
        self._frame = frame
        self._previous = frame.previous
        self._path = path
        self._rounds = frame.summary.rounds
        self._variables = values.variables_of(frame.loop)
        self._bits = phi.type.at(path)[0].bits
        self._now = self._upcoming(phi)

    def result(self) -> Result:
        algebra, now = self._values.algebra, self._now
        if (cycled := self._cycled()) is not None:
            return cycled
        before = self._values.of(self._phi, self._previous, self._path)
        counts = self._variables.counts(self._phi)
        if isinstance(now, Pointer):
            return self._pointer(now, algebra.pointer(before, self._phi.type), counts)
        if isinstance(now, Guard):
            return algebra.condition(self._rounds.variable(1, self._flags(), algebra.number(now, 1)))
        if counts and 32 <= self._bits <= 64:
            return self._counted(now, algebra.number(before, self._bits), self._bits)
        if 32 <= self._bits <= 64 and not self._path and (op := self._variables.shift(self._phi)):
            return self._shifted(op, now)
        return self._rounds.variable(self._bits, self._flags(), now)

    def _shifted(self, op: str, now: Number) -> Number:
        terms, bits = self._values.terms, self._bits
        count = terms.cast("zext", 32, bits, self._rounds.count)
        if op != "sdiv":
            return terms.binary(op, bits, now, count)
        size = terms.binary("lshr", bits, terms.binary("abs", bits, now, 0), count)
        return terms.select(terms.compare("slt", bits, now, 0), bits, terms.binary("sub", bits, 0, size), size)

    def _upcoming(self, variable: Instruction) -> Result:
        edges = self._frame.incoming[self._frame.loop.header]
        return self._values.phi(variable, edges, self._path if variable is self._phi else ())

    def _cycled(self) -> Result | None:
        """If the variable and all that it depends on are as they were a few iterations ago, they go round."""
        values, terms = self._values, self._values.terms
        history: list[Result] = []
        earlier: Frame | None = self._previous
        while earlier and len(history) < _MAX_PERIOD:
            history.insert(0, values.of(self._phi, earlier, self._path))
            if history[0] == self._now and self._repeats(earlier):
                position = terms.binary("urem", 32, self._rounds.count, len(history))
                options = [(terms.compare("eq", 32, position, index), each) for index, each in enumerate(history)]
                return values.algebra.merge(options, self._bits)
            earlier = earlier.previous
        return None

    def _repeats(self, earlier: Frame) -> bool:
        found = self._variables.dependencies(self._phi)
        if found is None or found.readings:
            return False
        return all(self._values.of(other, earlier) == self._upcoming(other) for other in found.variables)

    def _counted(self, now: Number, before: Number, bits: int) -> Number:
        terms = self._values.terms
        count = terms.cast("zext", 32, bits, self._rounds.count)
        return terms.binary("add", bits, now, terms.binary("mul", bits, count, terms.binary("sub", bits, now, before)))

    def _pointer(self, now: Pointer, before: Pointer, counts: bool) -> Pointer:
        earlier = {address.object: address.offset for address in before.addresses}
        if counts and all(address.object in earlier for address in now.addresses):
            moved = [x.at(self._counted(x.offset, earlier[x.object], 64)) for x in now.addresses]
            return Pointer(tuple(moved))
        flags = self._flags()
        return self._values.anywhere(self._phi, now, lambda bits, first: self._rounds.variable(bits, flags, first))

    def _flags(self) -> int:
        """Those of everything that can flow into the variable, also on ways that no iteration so far has taken."""
        flags_of = self._values.algebra.flags
        flags = flags_of(self._now)
        if flags & VARYING:
            return flags
        found = self._variables.dependencies(self._phi)
        if found is None:
            return UNMODELLED
        for other in found.variables:
            flags |= flags_of(self._upcoming(other))
        for value in (*found.invariants, *found.readings):
            flags |= self._flags_of_source(value, is_reading=value in found.readings)
        return flags | BEYOND

    def _flags_of_source(self, value: Value, is_reading: bool) -> int:
        values, previous = self._values, self._previous
        if not isinstance(value, Instruction) or value.block not in previous.loop.blocks:
            return values.algebra.flags(values.of(value, previous))
        is_shared_load = value.opcode == "load" and "private" not in values.sites.spaces(value)
        if is_shared_load and is_reading:
            # Its address is among the dependencies.
            return DATA
        if value.block in previous.entered:
            return values.algebra.flags(values.of(value, previous))
        if is_reading:
            return UNMODELLED
        effects = values.sites.effects(value) if value.opcode == "call" else ()
        flags = VARYING if any(effect.name in THREAD_EFFECTS for effect in effects) else 0
        for operand in value.operands:
            flags |= self._flags_of_source(operand, is_reading=False)
        return flags
