"""LLVM's integer operations on one value, or on one value per thread. Values are kept unsigned."""

import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

Lanes = NDArray[np.uint64]
Concrete = int | Lanes
Flags = NDArray[np.bool_]

MIXER: Final = 0x9E3779B97F4A7C15
_STIRRING_SHIFT: Final = 29
_ALL_BITS: Final = (1 << 64) - 1
_PLAIN: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_NEVER_WIDER: Final = frozenset(["and", "or", "xor", "lshr", "udiv", "urem", "umin", "umax", "ctpop"])
# As arrays, which NumPy takes in half the time that it needs for a number.
_MASKS: Final = [np.array((1 << bits) - 1, np.uint64) for bits in range(65)]
_SIGNS: Final = [np.array(1 << bits >> 1, np.uint64) for bits in range(65)]
_MIXER_AS_ARRAY: Final = np.array(MIXER, np.uint64)
_SHIFT_AS_ARRAY: Final = np.array(_STIRRING_SHIFT, np.uint64)
# Kernels pick the same few sets of threads again and again.
_MAX_BITSETS_KEPT = 1024
_BITS_SET = np.array([byte.bit_count() for byte in range(256)], np.uint8)


def ones(bits: int) -> int:
    return (1 << bits) - 1


def signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


def signed_lanes(values: Lanes, bits: int) -> NDArray[np.int64]:
    if bits == 64:
        return values.view(np.int64)
    sign = _SIGNS[bits]
    return ((values ^ sign) - sign).view(np.int64)


def on_integers(op: str, bits: int, a: int, b: int) -> int:
    """Division by zero and over-wide shifts are undefined; they give some value, since idle threads compute too."""
    match op:
        case "add":
            return a + b
        case "mul":
            return a * b
        case "sub":
            return a - b
        case "and":
            return a & b
        case "or":
            return a | b
        case "xor":
            return a ^ b
        case "shl":
            return a << min(b, bits)
        case "lshr":
            return a >> min(b, bits)
        case "ashr":
            return signed(a, bits) >> min(b, bits)
        case "udiv":
            return a // (b or 1)
        case "urem":
            return a % (b or 1)
        case "sdiv" | "srem":
            a, b = signed(a, bits), signed(b, bits) or 1
            quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
            return quotient if op == "sdiv" else a - quotient * b
        case "umin" | "umax":
            return min(a, b) if op == "umin" else max(a, b)
        case "smin" | "smax":
            return (min if op == "smin" else max)(signed(a, bits), signed(b, bits))
        case "umulh":
            return a * b >> bits
        case "abs":
            return abs(signed(a, bits))
        case "ctpop":
            return a.bit_count()
        case "bitreverse":
            return int(f"{a:0{bits}b}"[::-1], 2)
        case "ctlz":
            return bits - a.bit_length()
        case "cttz":
            return (a & -a).bit_length() - 1 if a else bits
    raise AssertionError(op)


def _on_lanes(op: str, bits: int, a: Any, b: Any) -> Any:
    match op:
        case "shl":
            return a << b
        case "lshr":
            return a >> b
        case "udiv" | "urem":
            return (np.floor_divide if op == "udiv" else np.remainder)(a, np.maximum(b, np.uint64(1)))
        case "umin" | "umax":
            return (np.minimum if op == "umin" else np.maximum)(a, b)
        case "ashr":
            return (signed_lanes(a, bits) >> np.minimum(b, np.uint64(63)).view(np.int64)).view(np.uint64)
        case "smin" | "smax":
            pick = np.minimum if op == "smin" else np.maximum
            return pick(signed_lanes(a, bits), signed_lanes(b, bits)).view(np.uint64)
        case "ctpop":
            return _BITS_SET[np.ascontiguousarray(a).view(np.uint8)].reshape(-1, 8).sum(1, np.uint64)
        case "umulh" if bits <= 32:
            return a * b >> np.uint64(bits)
        case "abs":
            return np.abs(signed_lanes(a, bits)).view(np.uint64)
        case "sdiv" | "srem" if bits < 64 or max(a.max(), b.max()) >> np.uint64(63) == 0:
            top, bottom = signed_lanes(a, bits), signed_lanes(np.maximum(b, np.uint64(1)), bits)
            remainder = np.fmod(top, bottom)
            return ((top - remainder) // bottom if op == "sdiv" else remainder).view(np.uint64)
    pairs = zip(*(each.tolist() for each in np.broadcast_arrays(a, b)), strict=True)
    return np.array([on_integers(op, bits, x, y) & ones(bits) for x, y in pairs], np.uint64)


def _as_lanes(value: Concrete) -> Lanes:
    return np.array([value], np.uint64) if isinstance(value, int) else value


def compute(op: str, bits: int, a: Concrete, b: Concrete) -> Concrete:
    """A binary operation; the unary ones (`abs`, `ctpop`, ...) ignore `b`."""
    if isinstance(a, int) and isinstance(b, int):
        return on_integers(op, bits, a, b) & (1 << bits) - 1
    plain = _PLAIN.get(op)
    result: Lanes = plain(a, b) if plain else _on_lanes(op, bits, _as_lanes(a), _as_lanes(b))
    if bits < 64 and op not in _NEVER_WIDER:
        result &= _MASKS[bits]
    return result


def convert(op: str, source_bits: int, bits: int, value: Concrete) -> Concrete:
    """`zext`, `sext` or `trunc`."""
    if isinstance(value, int):
        return (signed(value, source_bits) if op == "sext" else value) & ones(bits)
    if op == "zext":
        return value
    wide = signed_lanes(value, source_bits).view(np.uint64) if op == "sext" else value
    return wide if bits >= 64 else wide & _MASKS[bits]


def holds_of_integers(predicate: str, bits: int, a: int, b: int) -> bool:
    if predicate == "slt":
        return signed(a, bits) < signed(b, bits)
    return a == b if predicate == "eq" else a < b


def holds(predicate: str, bits: int, a: Concrete, b: Concrete) -> bool | Flags:
    """`eq`, `ult` or `slt`."""
    if isinstance(a, int) and isinstance(b, int):
        return holds_of_integers(predicate, bits, a, b)
    if predicate == "slt":
        a, b = compute("xor", bits, a, 1 << (bits - 1)), compute("xor", bits, b, 1 << (bits - 1))
    result: bool | Flags = a == b if predicate == "eq" else a < b
    return result


def to_bitset(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


@lru_cache(_MAX_BITSETS_KEPT)
def from_bitset(bitset: int, count: int) -> Flags:
    raw = np.frombuffer(bitset.to_bytes((count + 7) // 8, "little"), np.uint8)
    flags = np.unpackbits(raw, count=count, bitorder="little").view(np.bool_)
    flags.flags.writeable = False
    return flags


def picked(truth: bool | Flags, then: Concrete, otherwise: Concrete) -> Concrete:
    if isinstance(truth, bool):
        return then if truth else otherwise
    return np.where(truth, _as_lanes(then), _as_lanes(otherwise))


def scrambled(start: Concrete, *parts: Concrete) -> Concrete:
    """A 64-bit hash of the parts, for each thread."""
    mixed: Any = start
    for part in parts:
        mixed = mixed ^ part
        if isinstance(mixed, int):
            mixed = mixed * MIXER & _ALL_BITS
            mixed ^= mixed >> _STIRRING_SHIFT
        else:
            mixed *= _MIXER_AS_ARRAY
            mixed ^= mixed >> _SHIFT_AS_ARRAY
    result: Concrete = mixed
    return result


def lowest(bitset: int) -> int:
    """The position of the lowest set bit."""
    return (bitset & -bitset).bit_length() - 1
