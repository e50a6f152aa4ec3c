"""Bounds on a term's value that hold for every input, such as those that a mask or a remainder gives."""

import math
from collections.abc import Mapping

from irscan.symbolic.arithmetic import signed, signed_lanes
from irscan.symbolic.nodes import DATA, Number, Term, flags_of
from irscan.symbolic.rounds import is_round_count

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)
_NARROW_BITS = 16


def sum_range(factors: Mapping[Term, int]) -> Range:
    """Bounds on a sum of multiples of unknowns."""
    ends = [sorted(factor * end for end in value_range(term)) for term, factor in factors.items()]
    return sum(low for low, _ in ends), sum(high for _, high in ends)


def value_range(value: Number, bits: int = 64) -> Range:
    """The least and the greatest value, read as signed; a narrow value may be read either way."""
    if isinstance(value, int):
        return signed(value, bits), signed(value, bits)
    low, high = _signed_range(value, bits)
    if value.bits <= _NARROW_BITS and low < 0:
        return -(1 << value.bits - 1), (1 << value.bits) - 1
    return low, high


def _signed_range(value: Number, bits: int) -> Range:
    if isinstance(value, int):
        return signed(value, bits), signed(value, bits)
    if value.bounds is None:
        value.bounds = _bounds(value)
    return value.bounds


def _bounds(value: Term) -> Range:
    if value.op == "lanes":
        lanes = signed_lanes(value.lanes, value.bits)
        return int(lanes.min()), int(lanes.max())
    if value.op == "leaf" and (value.grid or is_round_count(value)):
        return 0, (1 << 31) - 1
    if value.op == "leaf":
        return UNBOUNDED
    operands = value.args[1:] if value.op == "select" else value.args
    low, high = _apply(value.op, [_signed_range(each, value.bits) for each in operands], operands[0])
    limit = 1 << value.bits - 1
    return (low, high) if -limit <= low and high < limit else UNBOUNDED


def _apply(op: str, ranges: list[Range], first: Number) -> Range:
    (a_low, a_high), (b_low, b_high) = ranges[0], ranges[-1]
    if op == "zext" and a_low < 0 and not isinstance(first, int):
        return 0, (1 << first.bits) - 1
    if op == "sext" and not isinstance(first, int):
        return max(a_low, -(1 << first.bits - 1)), min(a_high, (1 << first.bits - 1) - 1)
    if op in ("zext", "trunc"):
        return a_low, a_high
    if op in ("ctpop", "ctlz", "cttz"):
        return 0, 64 if isinstance(first, int) else first.bits
    if op == "select":
        return min(a_low, b_low), max(a_high, b_high)
    if op in ("smin", "smax"):
        pick = min if op == "smin" else max
        return pick(a_low, b_low), pick(a_high, b_high)
    if op in ("and", "umin") and max(a_low, b_low) >= 0:
        return 0, min(high for low, high in ranges if low >= 0)
    if op in ("urem", "srem") and a_low >= 0 and a_high < b_high:
        return 0, a_high
    if op in ("udiv", "lshr") and a_low >= 0 and math.isinf(b_high):
        return 0, a_high
    if op == "sdiv" and not math.isinf(a_high - a_low) and b_low < 0:
        return -max(a_high, -a_low), max(a_high, -a_low)
    if op in ("urem", "srem") and b_low > 0:
        # As elsewhere, a counter or an argument whose remainder is an address is taken not to be negative; data may be.
        is_negative = op == "srem" and a_low < 0 and flags_of(first) & DATA
        return 1 - b_high if is_negative else 0, b_high - 1
    if op in ("add", "sub"):
        return (a_low + b_low, a_high + b_high) if op == "add" else (a_low - b_high, a_high - b_low)
    if min(a_low, b_low) < 0 or math.inf in (a_high, b_high):
        return UNBOUNDED
    match op:
        case "mul":
            return a_low * b_low, a_high * b_high
        case "shl" if b_high < 64:
            return int(a_low) << int(b_low), int(a_high) << int(b_high)
        case "lshr" | "ashr":
            return 0, int(a_high) >> min(int(b_low), 64)
        case "udiv" | "sdiv":
            return 0, a_high // max(b_low, 1)
        case "or" | "xor":
            return 0, (1 << int(max(a_high, b_high)).bit_length()) - 1
    return UNBOUNDED
