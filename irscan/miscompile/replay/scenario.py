"""The inputs of one replay. Both builds of a kernel are given the same `Scenario` object."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from irscan.ir.types import Type
from irscan.miscompile.replay import floats
from irscan.symbolic.arithmetic import Lanes, ones

Pattern = Literal["equal", "mixed", "spread", "rising"]
Bytes = NDArray[np.uint8]
"""One row of bytes for each thread."""

ADDRESS_BITS = 40
"""Buffer n starts at n shifted left by this much."""
_DESCRIPTIONS = {
    "equal": "ones",
    "mixed": "small numbers",
    "spread": "numbers of all sizes",
    "rising": "rising numbers",
}
_DRAWN_ARGUMENTS = (0, 1, 1, 2, 2, 3, 4, 5, 8, 17, 64, 300, 1100)


@dataclass
class Scenario:
    """Memory has no type, so each byte gets its value from the first load that needs it, and then keeps it."""

    number: int | None
    """The value of each integer argument; None draws one for each, by `seed`."""
    pattern: Pattern
    """What buffers hold: ones, numbers in no order, or each element's own index."""
    chosen: Mapping[str, int] = field(default_factory=dict)
    """Values for particular inputs, by label."""
    seed: int = 0
    _arguments: dict[tuple[object, ...], int] = field(default_factory=dict)
    _contents: dict[str, dict[int, int]] = field(default_factory=dict)
    _buffers: dict[str, int] = field(default_factory=dict)

    def describe(self) -> str:
        chosen = [f"{label} = {value}" for label, value in sorted(self.chosen.items())[:4]]
        arguments = "other arguments" if chosen else "arguments"
        rest = "of mixed sizes" if self.number is None else self.number
        return ", ".join([*chosen, f"{arguments} {rest}, buffers of {_DESCRIPTIONS[self.pattern]}"])

    def argument(self, key: tuple[object, ...], label: str, of: Type) -> int:
        """Labels come from debug info, which builds need not share; the build that asks first decides."""
        if key not in self._arguments:
            self._arguments[key] = self.chosen.get(label, _encode(self._number(key), of)) & ones(of.bits)
        return self._arguments[key]

    def base(self, buffer: str) -> int:
        return self._buffers.setdefault(buffer, len(self._buffers) + 1) << ADDRESS_BITS

    def buffer_at(self, address: int) -> str | None:
        number = (address + (1 << ADDRESS_BITS - 1)) >> ADDRESS_BITS
        return list(self._buffers)[number - 1] if 0 < number <= len(self._buffers) else None

    def initial(self, buffer: str, starts: NDArray[np.int64], of: Type, label: str, is_argument: bool) -> Bytes:
        """What `buffer` holds at each of `starts` when the kernel begins."""
        contents, size = self._contents.setdefault(buffer, {}), of.size
        distinct, positions = np.unique(starts, return_inverse=True)
        rows = bytearray()
        for start in distinct.tolist():
            try:
                rows += bytes([contents[at] for at in range(start, start + size)])
            except KeyError:
                fresh = self._invent(buffer, start, of, label, is_argument).to_bytes(size, "little")
                rows += bytes([contents.setdefault(start + step, byte) for step, byte in enumerate(fresh)])
        return np.frombuffer(rows, np.uint8).reshape(-1, size)[positions]

    def _invent(self, buffer: str, start: int, of: Type, label: str, is_argument: bool) -> int:
        if of.kind == "ptr":
            return self.base(f"{buffer}[{start}]") & ones(of.bits)
        if label in self.chosen:
            return self.chosen[label] & ones(of.bits)
        if is_argument or self.pattern == "equal":
            return _encode(self._number((buffer, start)) if is_argument else 1, of)
        if self.pattern == "rising":
            return _encode(abs(start) // of.size % (1 << 14), of)
        noise = self._noise((buffer, start))
        return _encode(noise % 7 if self.pattern == "mixed" else (noise >> 8) % (2 << noise % 16), of)

    def _number(self, key: object) -> int:
        return _DRAWN_ARGUMENTS[self._noise(key) % len(_DRAWN_ARGUMENTS)] if self.number is None else self.number

    def _noise(self, key: object) -> int:
        return int.from_bytes(hashlib.blake2s(f"{self.seed} {key}".encode(), digest_size=4).digest())


def _encode(number: int, of: Type) -> int:
    if of.kind == "float" and of.bits in floats.WIDTHS:
        return floats.from_number(number, of.bits)
    # A byte may be a `bool`, for which any other value is undefined, and builds may then differ.
    return number & (1 if of.bits <= 8 else ones(of.bits - 1))


def standard_scenarios(threads: int) -> list[Scenario]:
    """A size that leaves no thread idle, one that keeps loops short, and one that turns switches on."""
    large = 2 * threads + 5
    return [Scenario(large, "equal"), Scenario(3, "mixed"), Scenario(large, "spread"), Scenario(1, "rising")]


def drawn_scenario(seed: int) -> Scenario:
    patterns: tuple[Pattern, ...] = ("spread", "rising", "mixed")
    return Scenario(None, patterns[seed % len(patterns)], seed=seed)


def to_rows(values: int | Lanes, threads: int, size: int) -> Bytes:
    lanes = np.full(threads, values, np.uint64) if isinstance(values, int) else np.ascontiguousarray(values)
    return lanes.view(np.uint8).reshape(threads, 8)[:, :size]


def from_rows(rows: Bytes) -> Lanes:
    padded = np.zeros((len(rows), 8), np.uint8)
    padded[:, : rows.shape[1]] = rows
    return padded.view(np.uint64).ravel()
