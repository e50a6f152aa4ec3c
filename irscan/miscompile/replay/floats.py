"""Floating-point operations on known bit patterns, so that a branch such as `alpha != 0` can be followed."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irscan.symbolic.arithmetic import Concrete, Lanes, signed_lanes

WIDTHS = {32: (np.float32, np.uint32), 64: (np.float64, np.uint64)}

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "fneg": np.negative,
    "fpext": np.positive,
    "fptrunc": np.positive,
    "fabs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "log2": np.log2,
    "minnum": np.fmin,
    "maxnum": np.fmax,
    "fma": lambda a, b, c: a * b + c,
    "fmuladd": lambda a, b, c: a * b + c,
}
_FUNCTION = re.compile(r"llvm\.([a-z0-9]+)\.|__ocml_([a-z0-9]+)_f")
_ORDERED = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
_ORDERED |= {"ge": np.greater_equal}
OPERATIONS = frozenset([*_ARITHMETIC, "fcmp", "sitofp", "uitofp", "fptosi", "fptoui"])


def operation_of(symbol: str) -> str:
    """The bare name of an intrinsic or a function of the device library."""
    found = _FUNCTION.match(symbol)
    return found[1] or found[2] if found else ""


def from_number(number: float, bits: int) -> int:
    return int.from_bytes(struct.pack("<f" if bits == 32 else "<d", number), "little")


def from_literal(text: str, bits: int) -> int:
    """LLVM spells a constant in decimal, or as the bits of a double."""
    return from_number(struct.unpack(">d", int(text, 16).to_bytes(8))[0] if "x" in text else float(text), bits)


def evaluate(name: str, predicate: str, operands: Sequence[Concrete], source_bits: int, bits: int) -> Lanes | None:
    """The result's bits for each thread, or for all if there is one entry; None for a width that is not supported."""
    lanes = [np.array([each], np.uint64) if isinstance(each, int) else each for each in operands]
    with np.errstate(all="ignore"):
        if name in ("sitofp", "uitofp"):
            result = signed_lanes(lanes[0], source_bits) if name == "sitofp" else lanes[0]
        elif source_bits not in WIDTHS:
            return None
        else:
            real, raw = WIDTHS[source_bits]
            numbers: list[Any] = [each.astype(raw).view(real) for each in lanes]
            if name == "fcmp":
                return _compare(predicate, *numbers)
            if name in ("fptosi", "fptoui"):
                whole: Lanes = numbers[0].astype(np.int64).view(np.uint64) & np.uint64((1 << bits) - 1)
                return whole
            result = _ARITHMETIC[name](*numbers)
        if bits not in WIDTHS:
            return None
        real, raw = WIDTHS[bits]
        return result.astype(real).view(raw).astype(np.uint64)


def _compare(predicate: str, a: Any, b: Any) -> Lanes | None:
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in ("ord", "uno"):
        holds = unordered if predicate == "uno" else ~unordered
    elif predicate[1:] in _ORDERED:
        holds = np.where(unordered, predicate[0] == "u", _ORDERED[predicate[1:]](a, b))
    else:
        return None
    result: Lanes = holds.astype(np.uint64)
    return result
