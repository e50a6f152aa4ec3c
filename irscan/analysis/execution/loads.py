"""The results of loads. Stack slots and constants are followed exactly; other memory is an unknown function."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import TYPE_CHECKING

from irscan.analysis.execution.algebra import UNMODELLED, Result
from irscan.analysis.execution.events import Address, MemoryObject
from irscan.analysis.execution.frames import Frame
from irscan.analysis.sites import Sites
from irscan.analysis.symbolic.arithmetic import ones
from irscan.analysis.symbolic.nodes import BEYOND, DATA, Guard, Number, Term
from irscan.ir.model import Instruction, Value
from irscan.ir.types import Type

if TYPE_CHECKING:
    from irscan.analysis.execution.values import Path, Values

_MAX_WRITES_SEARCHED = 600
_MAX_TABLE_ENTRIES = 64


@dataclass(slots=True)
class _Write:
    """A store, copy or fill of a stack slot; without a frame, one whose effect is unknown."""

    time: int
    instruction: Instruction | None
    frame: Frame | None
    flags: int = UNMODELLED


@dataclass(frozen=True, slots=True)
class _Read:
    of: Type
    time: int
    frame: Frame
    guard: Guard


class Memory:
    def __init__(self, values: "Values", sites: Sites) -> None:
        self._values = values
        self._sites = sites
        self._algebra = values.algebra
        self._writes: dict[MemoryObject, list[_Write]] = {}
        self._changes: list[int] = []

    def record_write(self, slot: Instruction, instruction: Instruction, frame: Frame, is_understood: bool) -> None:
        write = _Write(frame.time(instruction), instruction, frame if is_understood else None)
        self._writes.setdefault(self._values.objects.of_slot(slot), []).append(write)

    def forget(self, slot: Instruction, time: int) -> None:
        """Notes that loop iterations which were not run may have written the slot."""
        forgotten = _Write(time, None, None, UNMODELLED | BEYOND)
        self._writes.setdefault(self._values.objects.of_slot(slot), []).append(forgotten)

    def record_change(self, time: int) -> None:
        """Notes a point after which shared or global memory may hold other values."""
        self._changes.append(time)

    def observed(self, instruction: Instruction, frame: Frame, path: "Path") -> Term:
        """The result of an atomic, or of a call about which nothing is known."""
        return self._values.terms.leaf((instruction, frame, path), instruction.type.at(path)[0].bits, UNMODELLED)

    def load(self, load: Instruction, frame: Frame, path: "Path") -> Result:
        of, offset = load.type.at(path)
        pointer = self._algebra.moved(self._values.pointer(load.operands[0], frame), offset)
        read = _Read(of, frame.time(load), frame, frame.guard(load))
        options = [(each.when, self._algebra.coerce(self._at(each, read, load), of)) for each in pointer.addresses]
        return self._algebra.merge(options, of.bits)

    def _at(self, address: Address, read: _Read, reader: Instruction) -> Result:
        target, offset, bits = address.object, address.offset, read.of.bits
        if target.space == "private":
            return self._from_slot(target, offset, read)
        found: Result | None = None
        if target.space == "launch":
            found = self._values.builtins.launch_field(target, offset, read.of.size)
        elif target.variable and (contents := target.variable.initializer):
            found = self._from_constant(contents, offset, read)
        if found is not None:
            return found
        is_racy = bool({"volatile", "atomic"}.intersection(reader.keywords))
        may_change = target.space in ("lds", "global") and self._sites.may_be_written(reader)
        version = read.time if is_racy else bisect_left(self._changes, read.time) if may_change else 0
        label = f"byte {offset} of {target.name}" if isinstance(offset, int) else f"a value in {target.name}"
        flags = DATA if target.space == "lds" or is_racy else 0
        return self._values.terms.leaf((target, version), bits, flags, (offset,), label)

    def _from_constant(self, contents: Value, offset: Number, read: _Read) -> Result | None:
        if isinstance(offset, int):
            return self._part(contents, read.frame, offset, read.of)
        if offset.op != "lanes" or len(distinct := sorted(set(offset.lanes.tolist()))) > _MAX_TABLE_ENTRIES:
            return None
        entries = [(at, self._part(contents, read.frame, at, read.of)) for at in distinct]
        compare = self._values.terms.compare
        options = [(compare("eq", 64, offset, at), entry) for at, entry in entries if entry is not None]
        return self._algebra.merge(options, read.of.bits) if options else None

    def _part(self, value: Value, frame: Frame, offset: int, wanted: Type) -> Result | None:
        """The `wanted` bytes at `offset` within `value`, if one scalar of it holds them all."""
        current, path = value.type, list[int]()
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
            return None
        whole = self._values.of(value, frame, tuple(path))
        return self._values.bits_at(whole, current.size * 8, offset * 8, wanted.size * 8)

    def _from_slot(self, slot: MemoryObject, offset: Number, read: _Read) -> Result:
        guards, writes = self._values.terms.guards, self._writes.get(slot, [])
        if not isinstance(offset, int):
            return self._algebra.unknown(read.of.bits, UNMODELLED | offset.flags)
        end = bisect_left(writes, read.time, key=lambda write: write.time)
        options, uncovered = list[tuple[Guard, Result]](), read.guard
        for searched, write in enumerate(reversed(writes[:end])):
            if write.frame is None or write.instruction is None or searched > _MAX_WRITES_SEARCHED:
                options.append((uncovered, self._algebra.unknown(read.of.bits, write.flags)))
                break
            reached = guards.both(uncovered, write.frame.guard(write.instruction))
            if reached.may and (value := self._written(write.instruction, write.frame, slot, offset, read)) is not None:
                options.append((reached, value))
                uncovered = guards.without(uncovered, reached)
                if not uncovered.may:
                    break
        options = [(guard, self._algebra.coerce(value, read.of)) for guard, value in options]
        return self._algebra.merge(options, read.of.bits) if options else self._algebra.unknown(read.of.bits)

    def _written(self, write: Instruction, frame: Frame, slot: MemoryObject, offset: int, read: _Read) -> Result | None:
        """What `write` put into the bytes that `read` wants; None if it left them alone."""
        values, is_store = self._values, write.opcode == "store"
        addresses = values.pointer(write.operands[is_store], frame).addresses
        if all(address.object is not slot for address in addresses):
            return None
        start = addresses[0].offset
        size = write.operands[0].type.size if is_store else values.number(write.operands[2], frame)
        if len(addresses) > 1 or not isinstance(start, int) or not isinstance(size, int):
            return self._algebra.unknown(read.of.bits, UNMODELLED | self._algebra.flags(start))
        if start >= offset + read.of.size or offset >= start + size:
            return None
        found: Result | None = None
        if start <= offset and offset + read.of.size <= start + size:
            if is_store:
                found = self._part(write.operands[0], frame, offset - start, read.of)
            elif write.operands[1].type.kind == "ptr":
                sources = self._algebra.moved(values.pointer(write.operands[1], frame), offset - start).addresses
                then = _Read(read.of, frame.time(write), frame, frame.guard(write))
                found = self._at(sources[0], then, write) if len(sources) == 1 else None
            elif isinstance(byte := values.number(write.operands[1], frame), int):
                found = int.from_bytes(bytes([byte]) * read.of.size) & ones(read.of.bits)
        return self._algebra.unknown(read.of.bits) if found is None else found
