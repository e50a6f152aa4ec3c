"""Host memory. Each region's contents are a history of writes, which is searched only when something is read.

Distinct unknown pointers are taken to point at distinct memory.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from irscan.ir import model
from irscan.launches.expressions import (
    POINTER_BITS,
    UNDEFINED,
    Address,
    Choice,
    Join,
    Node,
    Operation,
    Region,
    Symbol,
    Value,
    choice,
    concat,
    part,
)
from irscan.launches.intervals import only

Base = Region | Node
# Joins and copies that one read looks back through; what lies further back is unknown.
_MAX_HISTORY_DEPTH = 120
# The entries of a table that a run-time index picks from.
_MAX_TABLE_ENTRIES = 32


@dataclass(eq=False, slots=True)
class Unknown:
    region: Region | None = None
    values: dict[tuple[int, int], Value] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Initial:
    """The value of a constant; `evaluate` gives that of one of its scalars."""

    constant: model.Value
    evaluate: Callable[[model.Value], Value]


@dataclass(eq=False, slots=True)
class Write:
    """Of a value, or of the bytes from `source_offset` on of other contents."""

    earlier: "Contents"
    offset: int
    size: int
    value: Value = 0
    source: "Contents" = None
    source_offset: int = 0


@dataclass(eq=False, slots=True)
class Merge:
    join: Join
    arms: Sequence["Contents"]
    values: dict[tuple[int, int], Value] = field(default_factory=dict)


Contents = Unknown | Initial | Write | Merge | None
"""None is a slot that nothing has written."""


def read(contents: Contents, offset: int, size: int, depth: int = 0) -> Value:
    while isinstance(contents, Write) and not -size < offset - contents.offset < contents.size:
        contents = contents.earlier
    if contents is None:
        return UNDEFINED
    if depth > _MAX_HISTORY_DEPTH:
        return Symbol(size * 8)
    if isinstance(contents, Write):
        if contents.offset == offset and contents.size == size and contents.source is None:
            return contents.value
        return _read_written(contents, offset, size, depth)
    if isinstance(contents, Initial):
        return _read_constant(contents, offset, size)
    if (offset, size) not in contents.values:
        if isinstance(contents, Merge):
            found = choice(contents.join, size * 8, [read(each, offset, size, depth + 1) for each in contents.arms])
        elif size > 4 and (offset, 4) in contents.values:
            found = _in_two(contents, offset, 4, size, depth)
        else:
            found = Symbol(size * 8, region=contents.region)
        contents.values[offset, size] = found
    return contents.values[offset, size]


def _in_two(contents: Contents, offset: int, first: int, size: int, depth: int) -> Value:
    low, high = read(contents, offset, first, depth + 1), read(contents, offset + first, size - first, depth + 1)
    return concat(low, first * 8, high, size * 8)


def _read_written(write: Write, offset: int, size: int, depth: int) -> Value:
    start = offset - write.offset
    if start < 0 or start + size > write.size:
        return _in_two(write, offset, -start if start < 0 else write.size - start, size, depth)
    if write.source is not None:
        return read(write.source, write.source_offset + start, size, depth + 1)
    return part(write.value, write.size * 8, start * 8, size * 8)


def _read_constant(contents: Initial, offset: int, size: int) -> Value:
    value, start = contents.constant, offset
    if not 0 <= offset <= value.type.size - size:
        return Symbol(size * 8)
    while isinstance(value, model.Constant) and value.kind == "aggregate":
        of = value.type
        index = bisect_right(of.offsets, start) - 1 if of.kind == "struct" else start // max(of.member(1)[1], 1)
        value, start = value.members[index], start - of.member(index)[1]
        if start >= value.type.size:
            return UNDEFINED
    if start + size > value.type.size:
        return _in_two(contents, offset, value.type.size - start, size, 0)
    return part(contents.evaluate(value), value.type.size * 8, start * 8, size * 8)


def written_since(contents: Contents, before: Contents) -> set[tuple[int, int]] | None:
    """The offsets and sizes that were written between the two; None if any byte may have changed."""
    found, seen, pending = set(), {before}, [contents]
    while pending:
        if (current := pending.pop()) in seen:
            continue
        seen.add(current)
        if isinstance(current, Write):
            found.add((current.offset, current.size))
            pending.append(current.earlier)
        elif isinstance(current, Merge):
            pending += current.arms
        else:
            return None
    return found


def _stored_addresses(contents: Contents) -> list[Address]:
    """Every address that the contents may hold, and some that they held."""
    found: list[Address] = []
    seen, pending = set[Contents](), [contents]
    while pending:
        current = pending.pop()
        if current is None or current in seen:
            continue
        seen.add(current)
        if isinstance(current, Write):
            found += addresses_in(current.value)
            pending += (current.earlier, current.source)
        elif isinstance(current, Merge):
            pending += current.arms
    return found


def addresses_in(value: Value) -> list[Address]:
    if isinstance(value, Address):
        return [value]
    if isinstance(value, Choice):
        parts = value.arms
    elif isinstance(value, Operation) and value.name == "concat":
        parts = value.operands
    else:
        return []
    if value.addresses is None:
        value.addresses = list(dict.fromkeys([each for part in reversed(parts) for each in addresses_in(part)]))
    return value.addresses


def names_in(value: Value) -> list[str]:
    """The functions and variables that it may point at."""
    return [each.base.name for each in addresses_in(value) if isinstance(each.base, Region) and each.base.name]


def is_local(pointer: Value) -> bool:
    """Whether it may point into a stack slot."""
    return any(isinstance(each.base, Region) and not each.base.name for each in addresses_in(pointer))


def moved(pointer: Value, offset: int, index: Value = 0, stride: int = 0) -> Value:
    if not offset and index == 0:
        return pointer
    if isinstance(pointer, Choice) and _is_followed(pointer):
        return choice(pointer.join, POINTER_BITS, [moved(each, offset, index, stride) for each in pointer.arms])
    if (address := _as_address(pointer)) is None:
        return UNDEFINED
    if index == 0:
        return Address(address.base, address.offset + offset, address.index, address.stride)
    if address.index != 0:
        index, stride = Symbol(POINTER_BITS), 0
    return Address(address.base, address.offset + offset, index, stride)


def _is_followed(pointer: Choice) -> bool:
    """Deeper choices count as unknown pointers, since following each arm takes exponential time."""
    return pointer.depth <= 6


def _as_address(pointer: Value) -> Address | None:
    if isinstance(pointer, int) or pointer is UNDEFINED:
        return None
    return pointer if isinstance(pointer, Address) else Address(pointer)


class Memory:
    """`initial` gives the contents of what nothing has written, and must give the same each time."""

    def __init__(self, initial: Callable[[Base], Contents], written: dict[Base, Contents]) -> None:
        self.initial = initial
        self.written = written

    def copy(self) -> "Memory":
        return Memory(self.initial, self.written.copy())

    def contents(self, base: Base) -> Contents:
        return self.written.get(base) or self.initial(base)

    def load(self, pointer: Value, size: int) -> Value:
        if isinstance(pointer, Choice) and _is_followed(pointer):
            return choice(pointer.join, size * 8, [self.load(each, size) for each in pointer.arms])
        if (address := _as_address(pointer)) is None:
            return UNDEFINED
        if address.index == 0:
            return read(self.contents(address.base), address.offset, size)
        return self._from_table(address, size)

    def _from_table(self, address: Address, size: int) -> Value:
        base, offset, index, stride = address
        extent = base.type.size if isinstance(base, Region) and base.type else 0
        entries = range(-(offset // stride), (extent - size - offset) // stride + 1) if stride else range(0)
        if not isinstance(index, Node) or not 0 < len(entries) <= _MAX_TABLE_ENTRIES:
            return Symbol(size * 8)
        values = [read(self.contents(base), offset + entry * stride, size) for entry in entries]
        return choice(Join([{index: only(entry)} for entry in entries]), size * 8, values)

    def store(self, pointer: Value, size: int, value: Value) -> None:
        if address := self._target(pointer):
            self.written[address.base] = Write(self.contents(address.base), address.offset, size, value)

    def transfer(self, target: Value, source: Value, size: int) -> None:
        if isinstance(source, Choice):
            halves = [(at, min(4, size - at)) for at in range(0, min(size, 4 * _MAX_TABLE_ENTRIES), 4)]
            values = [self.load(moved(source, at), length) for at, length in halves]
            self.store(target, size, Symbol(size * 8))
            for (at, length), value in zip(halves, values, strict=True):
                self.store(moved(target, at), length, value)
        elif (origin := _as_address(source)) is None or origin.index != 0:
            self.store(target, size, Symbol(size * 8) if size > 16 else self.load(source, size))
        elif address := self._target(target):
            copied, earlier = self.contents(origin.base), self.contents(address.base)
            self.written[address.base] = Write(earlier, address.offset, size, UNDEFINED, copied, origin.offset)

    def _target(self, pointer: Value) -> Address | None:
        """Where a write goes. If that is not certain, or is a variable that any call may change, it is forgotten."""
        address = None if isinstance(pointer, Choice) else _as_address(pointer)
        if address and address.index == 0 and not (isinstance(address.base, Region) and address.base.name):
            return address
        self.forget(*(each.base for each in addresses_in(pointer)))
        return None

    def forget(self, *bases: Base) -> None:
        for base in bases:
            if not isinstance(self.initial(base), Initial):
                self.written[base] = Unknown()

    def reachable(self, pointer: Value) -> list[Base]:
        """What the pointer points at, then what the addresses stored there point at, and so on."""
        found = dict.fromkeys(each.base for each in addresses_in(pointer))
        if isinstance(pointer, Symbol) and pointer is not UNDEFINED:
            found[pointer] = None
        pending = list(found)
        while pending:
            for each in _stored_addresses(self.written.get(pending.pop())):
                if each.base not in found:
                    found[each.base] = None
                    pending.append(each.base)
        return list(found)


def merged(memories: Sequence[Memory], join: Join) -> Memory:
    result = memories[0].copy()
    first = memories[0].written.items()
    for base in {base for other in memories[1:] for base, _ in first ^ other.written.items()}:
        result.written[base] = Merge(join, [each.contents(base) for each in memories])
    return result
