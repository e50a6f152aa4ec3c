"""The results of loads. Stack slots and constants are followed exactly; other memory is an unknown function."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from irscan.execution.algebra import UNMODELLED, Result
from irscan.execution.changes import Changes
from irscan.execution.events import Address, MemoryObject, Pointer
from irscan.execution.frames import Frame
from irscan.ir.model import Instruction, Value, constant_int
from irscan.ir.types import Type
from irscan.program.sites import Sites
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import BEYOND, DATA, Guard, Number, Term

if TYPE_CHECKING:
    from irscan.execution.values import Path, Values

# Conditional stores that one load of a stack slot may choose among; what lies further back is unknown.
_MAX_SOURCES = 6
_EVERYWHERE = (0, 1 << 64)
# Entries of a table that a load at a variable index may choose among: one for each lane of a wave.
_MAX_TABLE_ENTRIES = 64


class _Write:
    """A store, copy or fill of a stack slot; without a frame, one whose effect is unknown."""

    __slots__ = ("extent", "flags", "frame", "instruction")

    def __init__(self, instruction: Instruction | None, frame: Frame | None, flags: int = UNMODELLED) -> None:
        self.instruction = instruction
        self.frame = frame
        self.flags = flags
        self.extent: tuple[int, int] | None = None


class _History:
    """The writes to one stack slot, and when they were made."""

    def __init__(self) -> None:
        self.times: list[int] = []
        self.writes: list[_Write] = []


class Loaded(NamedTuple):
    """The identity of the contents of `object` from the time `since` on, as a function of the offset."""

    object: MemoryObject
    since: int


class Observed(NamedTuple):
    """The identity of the result of an atomic, or of a call that is not modelled."""

    instruction: Instruction
    frame: Frame
    path: "Path"


class Read:
    """A load of a value of type `of`, by the threads of `guard`."""

    __slots__ = ("frame", "guard", "of", "time")

    def __init__(self, of: Type, reader: Instruction, frame: Frame) -> None:
        self.of = of
        self.time = frame.time(reader)
        self.frame = frame
        self.guard = frame.guard(reader)


class Memory:
    def __init__(self, values: "Values", sites: Sites) -> None:
        self._values = values
        self.sites = sites
        self.algebra = values.algebra
        self._histories: dict[MemoryObject, _History] = defaultdict(_History)
        self.changes = Changes(values)

    def record_write(self, slot: MemoryObject, instruction: Instruction, time: int, frame: Frame | None) -> None:
        """Without the frame, what it writes is unknown."""
        history = self._histories[slot]
        history.times.append(time)
        history.writes.append(_Write(instruction, frame))

    def forget(self, slot: Instruction, time: int) -> None:
        """Notes that loop iterations which were not run may have written the slot."""
        history = self._histories[self._values.objects.of_slot(slot)]
        history.times.append(time)
        history.writes.append(_Write(None, None, UNMODELLED | BEYOND))

    def release(self) -> None:
        self._histories.clear()

    def record_change(self, time: int) -> None:
        """Notes a point after which global memory may hold other values."""
        self.changes.note_global(time)

    def observed(self, instruction: Instruction, frame: Frame, path: "Path") -> Term:
        """The result of an atomic, or of a call about which nothing is known."""
        identity, bits = Observed(instruction, frame, path), instruction.type.at(path)[0].bits
        return self._values.terms.leaf(identity, bits, UNMODELLED, born=frame.time(instruction))

    def load(self, load: Instruction, frame: Frame, path: "Path") -> Result:
        of, offset = load.type.at(path)
        pointer = self.algebra.moved(self._values.pointer(load.operands[0], frame), offset)
        read = Read(of, load, frame)
        if len(pointer.addresses) == 1:
            return self.read_at(pointer.addresses[0], read, load)
        options = [(each.when, self.algebra.coerce(self.read_at(each, read, load), of)) for each in pointer.addresses]
        return self.algebra.merge(options, of.bits)

    def read_at(self, address: Address, read: Read, reader: Instruction) -> Result:
        """What a load or copy finds at one of its addresses. A subclass may know more of the memory."""
        target, offset = address.object, address.offset
        if target.space == "private":
            return self._from_slot(target, offset, read, read.of)
        found: Result | None = None
        if target.space == "launch":
            found = self._values.builtins.launch_field(target, offset, read.of.size)
        elif target.space == "arguments" and isinstance(offset, int):
            found = self._values.objects.passed(target, offset, read.of.bits)
        elif target.variable and (contents := target.variable.initializer):
            found = self._from_constant(contents, offset, read)
        if found is not None:
            return found
        return self._unknown_contents(address, read, reader)

    def _unknown_contents(self, address: Address, read: Read, reader: Instruction) -> Number:
        target, offset, terms = address.object, address.offset, self._values.terms
        is_written = target.space in ("lds", "global") and self.sites.may_be_written(reader)
        since, flags = -1, DATA if target.space == "lds" else 0
        if "volatile" in reader.keywords or "atomic" in reader.keywords:
            # It may change between the reads of two threads, unless it is LDS that would then be raced for.
            is_contended = is_written and (target.space == "global" or "atomic" in reader.keywords)
            since, flags = read.time, UNMODELLED if is_contended else DATA
        elif is_written:
            since = self.changes.last(target, read.time)
        label = f"byte {offset} of {target.name}" if isinstance(offset, int) else f"a value in {target.name}"
        value = terms.leaf(Loaded(target, since), read.of.bits, flags, (offset,), label, since)
        if target.space == "arguments" and isinstance(offset, int):
            self._values.objects.limit_field(target, offset, value)
        return terms.constants.get(value, value)

    def _from_constant(self, contents: Value, offset: Number, read: Read) -> Result | None:
        if isinstance(offset, int):
            return self._part(contents, read.frame, offset, read.of)
        return self._from_table(
            offset, contents.type.size, read, lambda at: self._part(contents, read.frame, at, read.of)
        )

    def _part(self, value: Value, frame: Frame, offset: int, wanted: Type) -> Result | None:
        """The `wanted` bytes at `offset` within `value`, if they can be had from its scalars."""
        if not 0 <= offset <= value.type.size - wanted.size:
            return None
        if value.type.size == wanted.size and not value.type.members:
            return self._values.of(value, frame)
        return self._smaller_part(value, frame, offset, wanted)

    def _smaller_part(self, value: Value, frame: Frame, offset: int, wanted: Type) -> Result | None:
        current, path, outer_offset = value.type, list[int](), offset
        while (
            current.members
            and offset + wanted.size <= current.size
            and (offset or current.size > wanted.size or not wanted.members)
        ):
            if current.kind == "struct":
                path.append(bisect_left(current.offsets, offset + 1) - 1)
            else:
                path.append(offset // max(current.member(1)[1], 1))
            current, start = current.member(path[-1])
            offset -= start
        if offset + wanted.size > current.size:
            return self._in_halves(wanted, lambda half, at: self._part(value, frame, outer_offset + at, half))
        whole = self._values.of(value, frame, tuple(path))
        return self._values.bits_at(whole, current.size * 8, offset * 8, wanted.size * 8)

    def _in_halves(self, wanted: Type, read: Callable[[Type, int], Result | None]) -> Result | None:
        """Compilers copy neighbouring integers as one wider integer."""
        if wanted.kind != "int" or wanted.bits not in (16, 32, 64):
            return None
        half, terms = Type("int", wanted.bits // 2), self._values.terms
        parts = read(half, 0), read(half, half.size)
        if parts[0] is None or parts[1] is None:
            return None
        low, high = (
            terms.cast("zext", half.bits, wanted.bits, self.algebra.number(x, half.bits))
            for x in parts
            if x is not None
        )
        return terms.binary("or", wanted.bits, low, terms.binary("shl", wanted.bits, high, half.bits))

    def _from_table(self, offset: Term, size: int, read: Read, entry: Callable[[int], Result | None]) -> Result | None:
        """A read at a variable offset, as a choice among the entries that it can pick."""
        if offset.op == "select" and offset.choices:
            arms = [entry(x) if isinstance(x, int) else self._from_table(x, size, read, entry) for x in offset.args[1:]]
            if arms[0] is None or arms[1] is None:
                return None
            return self.algebra.choose(offset.args[0], read.of.bits, arms[0], arms[1])
        if offset.op == "lanes":
            places = sorted(set(offset.lanes.tolist()))
        elif read.of.kind == "ptr":
            places = list(range(0, min(size, (_MAX_TABLE_ENTRIES + 1) * read.of.size), read.of.size))
        else:
            return None
        entries = [(at, entry(at)) for at in places] if len(places) <= _MAX_TABLE_ENTRIES else []
        # Among the fields of an array of structs, a pointer can only be read from one that holds a pointer.
        entries = [(at, found) for at, found in entries if isinstance(found, Pointer) or read.of.kind != "ptr"]
        compare = self._values.terms.compare
        options = [(compare("eq", 64, offset, at), found) for at, found in entries if found is not None]
        return self.algebra.merge(options, read.of.bits) if options else None

    def _from_slot(self, slot: MemoryObject, offset: Number, read: Read, of: Type) -> Result:
        """`of` is the type that is read, or a part of it."""
        if not isinstance(offset, int):
            return self._from_slot_at_unknown(slot, offset, read)
        guards, history, end = self._values.terms.guards, self._histories[slot], offset + of.size
        options: list[tuple[Guard, Result]] = []
        uncovered = read.guard
        for position in range(bisect_left(history.times, read.time) - 1, -1, -1):
            write = history.writes[position]
            start, stop = write.extent or self._locate(write, slot)
            if start >= end or offset >= stop:
                continue
            if write.frame is None or write.instruction is None or len(options) >= _MAX_SOURCES:
                options.append((uncovered, self.algebra.unknown(of.bits, write.flags)))
                break
            reached = guards.both(uncovered, write.frame.guard(write.instruction))
            if reached.may:
                if start <= offset and end <= stop:
                    value = self._written(write.instruction, write.frame, offset - start, of)
                else:
                    value = self._from_slot_in_halves(slot, offset, read, of)
                options.append((reached, self.algebra.unknown(of.bits) if value is None else value))
                if reached is uncovered or not (uncovered := guards.without(uncovered, reached)).may:
                    break
        if len(options) == 1:
            return options[0][1]
        options = [(guard, self.algebra.coerce(each, of)) for guard, each in options]
        return self.algebra.merge(options, of.bits) if options else self.algebra.unknown(of.bits)

    def _from_slot_at_unknown(self, slot: MemoryObject, offset: Term, read: Read) -> Result:
        found: Result | None = None
        if read.of.kind == "ptr" or (offset.op == "select" and offset.choices):
            found = self._from_table(offset, slot.size or 0, read, lambda at: self._from_slot(slot, at, read, read.of))
        return self.algebra.unknown(read.of.bits, UNMODELLED | offset.flags) if found is None else found

    def _from_slot_in_halves(self, slot: MemoryObject, offset: int, read: Read, of: Type) -> Result | None:
        return self._in_halves(of, lambda half, at: self._from_slot(slot, offset + at, read, half))

    def _locate(self, write: _Write, slot: MemoryObject) -> tuple[int, int]:
        """Works out which bytes of the slot a write may touch. Unless they are certain, it becomes an unknown one."""
        write.extent = _EVERYWHERE
        if write.instruction is None or write.frame is None:
            return write.extent
        values, instruction, is_store = self._values, write.instruction, write.instruction.opcode == "store"
        addresses = values.pointer(instruction.operands[is_store], write.frame).addresses
        size = instruction.operands[0].type.size if is_store else values.number(instruction.operands[2], write.frame)
        starts = [address.offset for address in addresses if address.object is slot]
        if len(addresses) == len(starts) == 1 and isinstance(first := starts[0], int) and isinstance(size, int):
            write.extent = first, first + size
        elif not starts:
            write.extent = 0, 0
        elif isinstance(size, int) and all(isinstance(start, int) for start in starts):
            known = [start for start in starts if isinstance(start, int)]
            write.extent = min(known), max(known) + size
        elif len(starts) == 1 and isinstance(size, int):
            write.extent = _indexed_array(values, instruction.operands[is_store], write.frame, size) or _EVERYWHERE
        if len(addresses) > 1 or not isinstance(size, int) or not isinstance(addresses[0].offset, int):
            write.frame, write.flags = None, UNMODELLED | self.algebra.flags(addresses[0].offset)
        return write.extent

    def _written(self, write: Instruction, frame: Frame, offset: int, of: Type) -> Result | None:
        """What `write` put at `offset` from its own start, if that is known."""
        values = self._values
        if write.opcode == "store":
            return self._part(write.operands[0], frame, offset, of)
        if write.operands[1].type.kind == "ptr":
            sources = self.algebra.moved(values.pointer(write.operands[1], frame), offset).addresses
            then = Read(of, write, frame)
            return self.read_at(sources[0], then, write) if len(sources) == 1 else None
        byte = values.number(write.operands[1], frame)
        return int.from_bytes(bytes([byte]) * of.size) & ones(of.bits) if isinstance(byte, int) else None


def _indexed_array(values: "Values", pointer: Value, frame: Frame, size: int) -> tuple[int, int] | None:
    """The bytes that an address with a variable index stays within, if its type shows the array."""
    while isinstance(pointer, Instruction) and pointer.opcode in ("getelementptr", "addrspacecast"):
        base = values.pointer(pointer.operands[0], frame).addresses
        if len(base) == 1 and isinstance(start := base[0].offset, int):
            is_bounded = pointer.element.members and constant_int(pointer.operands[1]) == 0
            return (start, start + max(pointer.element.size, size)) if is_bounded else None
        pointer = pointer.operands[0]
    return None
