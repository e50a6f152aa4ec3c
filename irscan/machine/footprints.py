"""The bytes of LDS that each wave touches with one instruction."""

import re
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from irscan.machine.conditions import cases
from irscan.machine.instructions import Operation
from irscan.machine.registers import M0, Operand
from irscan.machine.search import Here
from irscan.machine.values import BY_LANE, BY_WAVE, DATA, LOST, MERGED, Choice, Lanes, Term, Value, as_array, split_sum

# No LDS is so large. Generated code turns an access off by giving it such an address.
_MAX_ADDRESS = 1 << 20
# Combinations of lane mask and address under different conditions, beyond which the access counts as unknown.
_MAX_CASES = 8
_UNSURE = DATA | MERGED | LOST
_BITS = re.compile(r"_(?:[biu]|b?f)(8|16|32|64|96|128)(?:_|$)")
_OLD_SIZES = {"byte": 1, "short": 2}
_TWO_ADDRESSES = re.compile(r"(read|write|xchg)2|2addr")


@dataclass(frozen=True, eq=False)
class Region:
    """The bytes from `base` plus `address` on, for the active lanes of the waves that run the access."""

    base: Term | None
    address: int | Lanes
    active: int | Lanes
    waves: int
    wave_size: int
    offsets: tuple[int, ...]
    size: int
    rests_on_data: bool

    @cached_property
    def touched(self) -> tuple[Any, Any]:
        """Each byte, and the wave that touches it."""
        rows, lanes = self.waves.bit_length(), np.arange(self.wave_size, dtype=np.uint64)
        numbers = np.arange(rows)[:, None]
        is_active = (as_array(self.active)[:rows] >> lanes & 1).astype(bool) & (self.waves >> numbers & 1).astype(bool)
        starts = np.broadcast_to(as_array(self.address)[:rows], is_active.shape)[is_active].astype(np.int64)
        within = np.array([offset + byte for offset in self.offsets for byte in range(self.size)])
        places = (starts[:, None] + within + (_MAX_ADDRESS // 2 if self.base else 0)) % (1 << 32)
        waves = np.broadcast_to(np.nonzero(is_active)[0][:, None], places.shape)
        return places[places < _MAX_ADDRESS], waves[places < _MAX_ADDRESS]

    @cached_property
    def extent(self) -> tuple[int, int]:
        places = self.touched[0]
        return (int(places.min()), int(places.max())) if places.size else (0, -1)

    @cached_property
    def owners(self) -> Any:
        """For each byte of the extent, one bit for each wave that touches it."""
        (places, waves), (low, high) = self.touched, self.extent
        owners = np.zeros(high - low + 1, np.uint32)
        for wave in range(self.waves.bit_length()):
            owners[places[waves == wave] - low] |= 1 << wave
        return owners


@dataclass(frozen=True, eq=False)
class Footprint:
    regions: tuple[Region, ...]
    is_whole: bool
    """Otherwise it may touch other bytes too."""

    @cached_property
    def bases(self) -> frozenset[Term | None]:
        return frozenset(region.base for region in self.regions)


class Overlap(NamedTuple):
    byte: int | None
    """None where the addresses have a base that is not known."""
    writer: int
    reader: int
    rests_on_data: bool


def address_registers(operation: Operation) -> int:
    operand = _address_operand(operation)
    return operand.mask if operand else 0


def _address_operand(operation: Operation) -> Operand | None:
    form, sources = operation.form, operation.parts[0].sources
    if form.copy == "m0" or "addtid" in form.name:
        return Operand(M0, 1, 1 << M0)
    if form.copy == "descriptor":
        # The second word of the first group says where the tile starts.
        return Operand(sources[0].first + 1, 1, 2 << sources[0].first)
    return sources[0] if sources and form.space != "flat" else None


def access_size(name: str) -> int:
    """The bytes that a lane touches at one address."""
    if bits := _BITS.search(name):
        return int(bits[1]) // 8
    older = re.search(r"byte|short|(?<=dwordx)\d+", name)
    return 4 if older is None else _OLD_SIZES.get(older[0]) or 4 * int(older[0])


@lru_cache(maxsize=4096)
def _layout(operation: Operation) -> tuple[tuple[int, ...], int]:
    name = operation.form.name
    size = access_size(name)
    if _TWO_ADDRESSES.search(name):
        stride = size * (64 if re.search("st(ride)?64", name) else 1)
        return (operation.modifier("offset0") * stride, operation.modifier("offset1") * stride), size
    return (operation.modifier("offset"),), size


class Footprints:
    """Makes footprints, of which equal ones are the same object, and compares each pair once."""

    def __init__(self) -> None:
        self._region = cache(Region)
        self._footprint = cache(Footprint)
        self.overlap = cache(_first_overlap)
        self._latest: tuple[object, list[tuple[Value, Value, bool]]] = None, []

    def of(self, operation: Operation, here: Here) -> Footprint:
        if (operand := _address_operand(operation)) is None:
            return self._footprint((), False)
        registers, values = here.registers, here.registers.values
        (offsets, size), address = _layout(operation), registers.number(operand)
        if operand.first == M0:
            address = values.apply("add", address, values.lanes(values.lane_numbers * (16 if size > 4 else 4)))
        is_whole = operation.form.copy != "descriptor"
        found, regions = self._cases(registers.exec if is_whole else 1, address, here), []
        for mask, place, rests_on_data in found[:_MAX_CASES]:
            base, known = split_sum(place)
            if base and base.flags & (BY_LANE | BY_WAVE | LOST):
                is_whole = False
            else:
                lanes = _known_lanes(mask, values.all_lanes)
                regions.append(
                    self._region(base, known, lanes, here.waves, values.wave_size, offsets, size, rests_on_data)
                )
        return self._footprint(tuple(dict.fromkeys(regions)), is_whole and len(found) <= _MAX_CASES)

    def _cases(self, active: Value, address: Value, here: Here) -> list[tuple[Value, Value, bool]]:
        """Each lane mask and address that can go together, and whether that takes certain data."""
        if self._latest[0] != (key := (active, address, here.paths)):
            found = (
                (mask, place, isinstance(mask, Term) or any(each.subject.flags & _UNSURE for each in (*tests, *more)))
                for mask, facts, tests in cases(active, here.paths.facts)
                if mask != 0
                for place, _, more in cases(address, facts)
            )
            self._latest = key, list(islice(found, _MAX_CASES + 1))
            here.steps += len(self._latest[1])
        return self._latest[1]


def _known_lanes(mask: Value, otherwise: int) -> int | Lanes:
    return otherwise if isinstance(mask, Term | Choice) else mask


def is_comparable(written: Footprint, read: Footprint) -> bool:
    return written.is_whole and read.is_whole and len(written.bases | read.bases) <= 1


def _first_overlap(written: Footprint, read: Footprint, in_one_wave: bool) -> Overlap | None:
    found = (_overlap(first, second, in_one_wave) for first in written.regions for second in read.regions)
    return min(filter(None, found), key=lambda each: each.rests_on_data, default=None)


def _overlap(written: Region, read: Region, in_one_wave: bool) -> Overlap | None:
    """A byte that one wave writes and another reads, or that a wave both writes and reads."""
    (low, high), (first, last) = written.extent, read.extent
    if written.base is not read.base or last < low or high < first:
        return None
    places, waves = read.touched
    is_inside = (low <= places) & (places <= high)
    places, readers = places[is_inside], waves[is_inside]
    writers = written.owners[places - low] & (1 << readers if in_one_wave else ~(1 << readers))
    if not writers.any():
        return None
    at = int(np.flatnonzero(writers)[0])
    writer = (int(writers[at]) & -int(writers[at])).bit_length() - 1
    byte = None if written.base else int(places[at])
    return Overlap(byte, writer, int(readers[at]), written.rests_on_data or read.rests_on_data)
