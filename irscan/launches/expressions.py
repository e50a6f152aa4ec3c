"""The values of host code: signed integers, addresses, and expressions over what only a run can know.

Equal operations on equal operands are one object, so that two tests of one condition go together.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irscan.ir.types import Type
from irscan.launches.intervals import Intervals
from irscan.symbolic.arithmetic import compute, holds, ones, signed

TRUE = -1
"""A set bit, read as a signed number."""
POINTER_BITS = 64
# Deeper expressions become plain unknowns, which bounds every recursion over them. Sizes take a dozen steps.
_MAX_DEPTH = 48
ARITHMETIC = frozenset(["add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"])
_COMMUTATIVE = frozenset(["add", "mul", "and", "or", "xor"])
_NEUTRAL = dict.fromkeys(["add", "sub", "or", "xor", "shl", "lshr", "ashr"], 0) | {"mul": 1, "udiv": 1, "sdiv": 1}
COMPARISONS = ("eq", "slt", "ult")
# Each ordering as (operands swapped, result negated).
_ORDERINGS = {"lt": (False, False), "gt": (True, False), "ge": (False, True), "le": (True, True)}


class Node:
    """A value that is not known."""

    def __init__(self, bits: int, depth: int = 0) -> None:
        self.bits = bits
        self.depth = depth
        self.uses: dict[Hashable, Operation] = {}
        self.addresses: list[Address] | None = None
        """Those that it may hold, once `addresses_in` has found them."""
        self._symbols: frozenset[Symbol] | None = None

    @property
    def symbols(self) -> frozenset["Symbol"]:
        """The unknowns that it depends on."""
        if self._symbols is None:
            self._symbols = self._find_symbols()
        return self._symbols

    def _find_symbols(self) -> frozenset["Symbol"]:
        raise NotImplementedError


class Symbol(Node):
    def __init__(self, bits: int, is_parameter: bool = False, region: "Region | None" = None) -> None:
        super().__init__(bits)
        self.is_parameter = is_parameter
        """The caller of an entry point chooses it freely."""
        self.region = region
        """The variable that it was read from."""
        self.compared_with: set[int] = set()

    def _find_symbols(self) -> frozenset["Symbol"]:
        return frozenset([self])


class Operation(Node):
    """`name` is arithmetic, a comparison, `zext`, `sext`, `part`, `concat`, or `opaque` for what is not modelled."""

    def __init__(self, name: str, bits: int, operands: tuple["Value", ...], width: int) -> None:
        super().__init__(bits, _depth(operands))
        self.name = name
        self.operands = operands
        self.width = width
        """The bits of the first operand."""

    def _find_symbols(self) -> frozenset[Symbol]:
        return symbols_of(*self.operands)


class Join:
    """A place where paths meet. Each arm holds what was known on its path alone."""

    def __init__(self, arms: Sequence[Mapping["Node | Join", Intervals]]) -> None:
        self.arms = arms


class Choice(Node):
    """A value for each arm of a join."""

    def __init__(self, join: Join, bits: int, arms: Sequence["Value"]) -> None:
        super().__init__(bits, _depth(arms))
        self.join = join
        self.arms = arms

    def _find_symbols(self) -> frozenset[Symbol]:
        return symbols_of(*self.arms)


@dataclass(eq=False)
class Region:
    """A stack slot, or the variable or function that `name` spells."""

    type: Type | None = None
    name: str = ""


class Address(NamedTuple):
    """`offset` bytes into a region or past an unknown pointer, plus `index` times `stride`."""

    base: Region | Node
    offset: int = 0
    index: "Value" = 0  # type: ignore[assignment]
    stride: int = 0


Value = int | Node | Address
UNDEFINED = Symbol(POINTER_BITS)
"""What a slot holds before its first store. No expression is built on it."""


def _depth(values: Sequence[Value]) -> int:
    return 1 + max([each.depth if isinstance(each, Node) else 0 for each in values], default=0)


def symbols_of(*values: Value) -> frozenset[Symbol]:
    parts = [each.symbols for each in values if isinstance(each, Node) and each is not UNDEFINED]
    return parts[0] if len(parts) == 1 else frozenset().union(*parts)


def wrap(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return number if -half <= number < half else signed(number & ones(bits), bits)


def _operation(name: str, bits: int, operands: tuple[Value, ...], width: int) -> Value:
    owner = next((each for each in operands if isinstance(each, Node) and each is not UNDEFINED), None)
    if owner is None:
        return Operation(name, bits, operands, width) if name == "concat" else Symbol(bits)
    key = name, bits, operands, width
    if key not in owner.uses:
        owner.uses[key] = Operation(name, bits, operands, width)
    found = owner.uses[key]
    return found if found.depth <= _MAX_DEPTH else Symbol(bits)


def opaque(bits: int, operands: Sequence[Value]) -> Value:
    """Some function of the operands, and of more."""
    unknowns = [each for each in operands if isinstance(each, Node)]
    return _operation("opaque", bits, (Symbol(bits), *unknowns), bits) if unknowns else Symbol(bits)


def choice(join: Join, bits: int, arms: Sequence[Value]) -> Value:
    """No correct program takes the arm on which a value is undefined and then uses it."""
    defined = [each for each in arms if each is not UNDEFINED] or [UNDEFINED]
    if all(each == defined[0] for each in defined):
        return defined[0]
    found = Choice(join, bits, arms)
    return found if found.depth <= _MAX_DEPTH else Symbol(bits)


def binary(name: str, bits: int, a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        if bits > POINTER_BITS:
            return Symbol(bits)
        return wrap(int(compute(name, bits, a & ones(bits), b & ones(bits))), bits)
    if isinstance(a, int) and name in _COMMUTATIVE:
        a, b = b, a
    if isinstance(b, int):
        if _NEUTRAL.get(name) == b or (name == "and" and b == -1):
            return a
        if (name in ("mul", "and") and b == 0) or (name == "or" and b == -1):
            return b
        if name == "sub":
            return binary("add", bits, a, wrap(-b, bits))
    if isinstance(a, Address) and isinstance(b, Address) and name == "sub" and _differ_by_constant(a, b):
        return a.offset - b.offset
    return _operation(name, bits, (a, b), bits)


def _differ_by_constant(a: Address, b: Address) -> bool:
    return a._replace(offset=0) == b._replace(offset=0)


def compare(predicate: str, bits: int, a: Value, b: Value) -> Value:
    if predicate == "ne":
        return binary("xor", 1, compare("eq", bits, a, b), TRUE)
    if predicate not in COMPARISONS:
        is_swapped, is_negated = _ORDERINGS[predicate[1:]]
        less = compare(predicate[0] + "lt", bits, *((b, a) if is_swapped else (a, b)))
        return binary("xor", 1, less, TRUE) if is_negated else less
    if isinstance(a, Address) and isinstance(b, Address) and _differ_by_constant(a, b):
        a, b = a.offset, b.offset
    if isinstance(a, int) and isinstance(b, int):
        return TRUE if holds(predicate, bits, a & ones(bits), b & ones(bits)) else 0
    if predicate == "eq" and b == 0 and isinstance(a, Address) and isinstance(a.base, Region):
        return 0
    if predicate == "eq" and isinstance(a, int):
        a, b = b, a
    if isinstance(a, Symbol) and isinstance(b, int) and a is not UNDEFINED:
        a.compared_with.add(b)
    return _operation(predicate, 1, (a, b), bits)


def widen(name: str, width: int, bits: int, value: Value) -> Value:
    if isinstance(value, int):
        return value if name == "sext" or bits == width else value & ones(width)
    return value if bits == width else _operation(name, bits, (value,), width)


def concat(low: Value, width: int, high: Value, bits: int) -> Value:
    if isinstance(low, int) and isinstance(high, int):
        return wrap(high << width | low & ones(width), bits)
    return UNDEFINED if low is high is UNDEFINED else _operation("concat", bits, (low, high), width)


def part(value: Value, width: int, start: int, bits: int) -> Value:
    """`bits` bits from bit `start` on of a value that is `width` bits wide."""
    if (not start and bits == width) or value is UNDEFINED:
        return value
    if isinstance(value, int):
        return wrap(value >> start, bits)
    if isinstance(value, Choice) and value.depth <= _MAX_DEPTH // 4:
        return choice(value.join, bits, [part(each, width, start, bits) for each in value.arms])
    found = _part_of_operation(value, start, bits) if isinstance(value, Operation) else None
    return _operation("part", bits, (value, start), width) if found is None else found


def _part_of_operation(value: Operation, start: int, bits: int) -> Value | None:
    """Undoes the ways in which compilers pack neighbouring fields into one integer."""
    name, width, first, second = value.name, value.width, value.operands[0], value.operands[-1]
    if name in ("concat", "zext", "sext") and start + bits <= width:
        return part(first, width, start, bits)
    if name == "concat" and start >= width:
        return part(second, value.bits - width, start - width, bits)
    if name == "concat":
        inner = width - start
        return concat(part(first, width, start, inner), inner, part(second, value.bits - width, 0, bits - inner), bits)
    if name == "zext" and start >= width:
        return 0
    if name in ("zext", "sext") and not start:
        return widen(name, width, bits, first)
    if name in ("and", "or"):
        return binary(name, bits, part(first, width, start, bits), part(second, width, start, bits))
    if not isinstance(second, int):
        return None
    if name == "part" or (name == "lshr" and 0 <= second <= width - start - bits and not second % bits):
        return part(first, width, start + second, bits)
    if name == "shl" and start + bits <= second:
        return 0
    return part(first, width, start - second, bits) if name == "shl" and 0 <= second <= start else None


def rebuilt(old: Operation, operands: Sequence[Value]) -> Value:
    """The same operation on other operands."""
    name, first, second = old.name, operands[0], operands[-1]
    if name in ARITHMETIC:
        return binary(name, old.bits, first, second)
    if name in COMPARISONS:
        return compare(name, old.width, first, second)
    if name in ("zext", "sext"):
        return widen(name, old.width, old.bits, first)
    if name == "concat":
        return concat(first, old.width, second, old.bits)
    if name == "part":
        assert isinstance(second, int)
        return part(first, old.width, second, old.bits)
    assert name == "opaque"
    return _operation(name, old.bits, tuple(operands), old.width)
