"""Loads that return what was stored, or else what the scenario puts there."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from irscan.analysis.memory.footprint import per_thread
from irscan.analysis.memory.layouts import Integers
from irscan.execution.algebra import UNMODELLED, Result
from irscan.execution.events import Address, MemoryEvent, Pointer
from irscan.execution.frames import Frame
from irscan.execution.loads import Memory, Read
from irscan.ir.model import Instruction
from irscan.ir.types import Type
from irscan.miscompile.replay.scenario import Bytes, from_rows, to_rows
from irscan.miscompile.replay.touches import ANY_LDS, Touch, settle
from irscan.program.sites import Sites
from irscan.symbolic.arithmetic import from_bitset, ones
from irscan.symbolic.nodes import Number, Term, is_concrete
from irscan.symbolic.terms import concrete

if TYPE_CHECKING:
    from irscan.miscompile.replay.machine import Machine

# Bytes of one store or copy whose values are replayed; a load from a longer one is unknown.
_MAX_STORE_BYTES = 256


@dataclass(frozen=True)
class Loaded:
    """One scalar that a load fetched: `size` bytes from each thread's entry of `starts`."""

    instruction: Instruction
    key: str
    time: int
    starts: Integers
    size: int


class SimulatedMemory(Memory):
    """Values are fetched only when an address or a branch needs them, so most stores are never evaluated."""

    def __init__(self, machine: "Machine", sites: Sites, hidden: Collection[Instruction]) -> None:
        super().__init__(machine, sites)
        self._machine = machine
        self._hidden = hidden
        self._stores: dict[str, list[Touch]] = {}
        self._stores_seen = dict.fromkeys(("lds", "global"), 0)
        self._stored: dict[Touch, tuple[Bytes, NDArray[np.bool_]]] = {}
        self.steering: set[str] = set()
        """The arrays and buffers whose written contents were needed."""
        self.unknown_loads: dict[Term, Loaded] = {}

    def read_at(self, address: Address, read: Read, reader: Instruction) -> Result:
        machine, target, of = self._machine, address.object, read.of
        plain = super().read_at(address, read, reader)
        is_fixed = target.variable is not None and target.variable.initializer is not None
        if target.space not in ("lds", "global", "arguments") or is_fixed:
            return plain
        active = read.guard.may & address.when.may
        offset, key = settle(address.offset, active), machine.key_of(target)
        if not active or not is_concrete(offset) or key == ANY_LDS:
            return self.algebra.function_of(("load", read.time), of.bits, [offset], UNMODELLED)
        starts = per_thread(concrete(offset), machine.threads)
        # Another block may be writing what a volatile or atomic load of global memory waits for.
        is_polled = target.space == "global" and not {"volatile", "atomic"}.isdisjoint(reader.keywords)
        if reader not in self._hidden and not is_polled and not of.members and of.bits <= 64:
            label = plain.label if isinstance(plain, Term) and isinstance(offset, int) else ""
            if (value := self._simulate(address, starts, active, read, reader, label)) is not None:
                return value
        unknown = self.algebra.function_of(("load", read.time), of.bits, [offset], UNMODELLED)
        self.unknown_loads[unknown] = Loaded(reader, key, read.time, starts, of.size)
        return unknown

    def _simulate(
        self, address: Address, starts: Integers, active: int, read: Read, reader: Instruction, label: str
    ) -> Number | None:
        machine, space, size = self._machine, address.object.space, read.of.size
        key, threads = machine.key_of(address.object), np.flatnonzero(from_bitset(active, machine.threads))
        wanted = starts[threads, None] + np.arange(size)
        rows, is_open = np.zeros(wanted.shape, np.uint8), np.ones(wanted.shape, np.bool_)
        low, high, phase = int(wanted.min()), int(wanted.max()), machine.phase_at(read.time)
        may_be_written = space == "lds" or (space == "global" and self.sites.may_be_written(reader))
        stores = self._stores_before(space, key, read.time) if may_be_written else ()
        for store in stores:
            self.steering.add(key)
            if store.starts is None:
                return None
            if store.span[0] > high or store.span[1] <= low:
                continue
            nearest = np.maximum(store.sorted_starts.searchsorted(wanted, "right") - 1, 0)
            within, writers = wanted - store.sorted_starts[nearest], store.threads[nearest]
            hit = is_open & (within >= 0) & (within < store.access.size)
            if not hit.any():
                continue
            # With no barrier between, the order of two threads is an accident of how the build lays out its code.
            is_race = store.phase == phase and (hit & (writers != threads[:, None])).any()
            if is_race or not store.is_certain[writers[hit]].all() or store.access.size > _MAX_STORE_BYTES:
                return None
            data, is_known = self.stored(store)
            if not is_known[within[hit]].all():
                return None
            rows[hit] = data[writers[hit], within[hit]]
            if not (is_open := is_open & ~hit).any():
                break
        else:
            if read.of.kind == "ptr" and (starts[threads] != starts[threads[0]]).any():
                return None
            initial = machine.scenario.initial(key, starts[threads], read.of, label, space == "arguments")
            rows[is_open] = initial[is_open]
        found = from_rows(rows) & np.uint64(ones(read.of.bits))
        # Idle threads copy an active one, which keeps a value uniform if it is so among the active.
        values = np.full(machine.threads, found[0], np.uint64)
        values[threads] = found
        return machine.terms.known(values, read.of.bits)

    def _stores_before(self, space: str, key: str, time: int) -> Iterator[Touch]:
        """Latest first. Working out a store's address may come back here, but only for earlier times."""
        events = self._machine.writes[space]
        while (seen := self._stores_seen[space]) < len(events) and _time(events[seen]) < time:
            for touch in self._machine.touches_of(events[seen]):
                self._stores.setdefault(touch.key, []).append(touch)
            self._stores_seen[space] = seen + 1
        stores = self._stores.get(key, [])
        if space == "lds" and ANY_LDS in self._stores:
            stores = sorted(stores + self._stores[ANY_LDS], key=lambda touch: touch.time)
        return reversed(stores[: bisect_left(stores, time, key=lambda touch: touch.time)])

    def stored(self, store: Touch) -> tuple[Bytes, NDArray[np.bool_]]:
        """The bytes that each thread writes, and which of the columns are known."""
        if store not in self._stored:
            threads, size = self._machine.threads, store.access.size
            data, is_known = np.zeros((threads, size), np.uint8), np.zeros(size, np.bool_)
            for start, length, value in self.pieces(store.event):
                value = settle(value, store.access.guard.may)
                if length <= 8 and is_concrete(value):
                    data[:, start : start + length] = to_rows(concrete(value), threads, length)
                    is_known[start : start + length] = True
            self._stored[store] = data, is_known
        return self._stored[store]

    def pieces(self, event: MemoryEvent) -> Iterator[tuple[int, int, Number]]:
        """The offset, size and value of each scalar that a store, copy or fill writes."""
        site, frame, machine = event.instruction, event.frame, self._machine
        if site.opcode == "store":
            for path, of, start in _scalars(site.operands[0].type):
                yield start, of.size, self.algebra.number(machine.of(site.operands[0], frame, path), of.bits)
        elif site.opcode == "call" and site.callee.startswith("llvm.mem") and event.size:
            step = 1 if event.size % 4 else 4
            for start in range(0, min(event.size, _MAX_STORE_BYTES), step):
                yield start, step, self._copied(site, frame, start, Type("int", 8 * step))

    def _copied(self, site: Instruction, frame: Frame, start: int, of: Type) -> Number:
        source = self._machine.of(site.operands[1], frame)
        if not isinstance(source, Pointer):
            byte = self._machine.terms.cast("zext", 8, of.bits, self.algebra.number(source, 8))
            return self._machine.terms.binary("mul", of.bits, byte, ones(of.bits) // 255)
        read = Read(of, site, frame)
        options = [(each.when, self.read_at(each, read, site)) for each in self.algebra.moved(source, start).addresses]
        return self.algebra.number(self.algebra.merge(options, of.bits), of.bits)


def _time(event: MemoryEvent) -> int:
    return event.frame.time(event.instruction)


def _scalars(whole: Type, path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Type, int]]:
    of, start = whole.at(path)
    if not of.members:
        yield path, of, start
    elif of.kind != "vector" or of.members[0].bits % 8 == 0:
        for index in range(of.count):
            yield from _scalars(whole, (*path, index))
