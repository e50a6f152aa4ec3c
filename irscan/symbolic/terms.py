"""Builds terms, folding whatever is known for every thread."""

from collections.abc import Hashable
from typing import Any

from irscan.symbolic import arithmetic
from irscan.symbolic.arithmetic import Concrete, ones
from irscan.symbolic.guards import Guards
from irscan.symbolic.nodes import CROSS, DATA, VARYING, Grid, GridValue, Guard, Number, Term, flags_of, is_concrete

# Double and triple buffering pick one of a few known addresses; keeping such picks apart keeps them known.
_MAX_CHOICES = 8
# The largest remainder that becomes a pick among its values, as the index of a ring of four buffers does.
_MAX_MODULUS = 4
_COMMUTATIVE = frozenset(["add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax"])
_DIVISIONS = frozenset(["udiv", "sdiv", "urem", "srem", "lshr", "ashr", "and"])
_ZERO_IS_NEUTRAL = frozenset(["add", "sub", "or", "xor", "shl", "lshr", "ashr"])
# Each predicate as (base predicate, operands swapped, result negated).
_PREDICATES = {"eq": ("eq", False, False), "ne": ("eq", False, True)} | {
    sign + name: (sign + "lt", swapped, negated)
    for sign in "us"
    for name, swapped, negated in (("lt", False, False), ("gt", True, False), ("ge", False, True), ("le", True, True))
}


def concrete(value: Number) -> Concrete:
    result: Concrete = value if isinstance(value, int) else value.lanes
    return result


def _largest(value: Number) -> int:
    return value if isinstance(value, int) else int(value.lanes.max())


def _choices(value: Number) -> int:
    return 1 if isinstance(value, int) else value.choices


def _arms(value: Number, condition: Guard) -> tuple[Number, Number]:
    if isinstance(value, Term) and value.op == "select" and value.args[0] is condition:
        return value.args[1], value.args[2]
    return value, value


class Terms:
    """The terms of one block of threads."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.guards = Guards(threads)
        self._interned: dict[Hashable, Term] = {}
        self.constants: dict[Term, int] = {}
        """The inputs that an assumption or an assertion has fixed."""
        self._functions: dict[Hashable, int] = {}
        self._results: dict[Hashable, Number] = {}
        self._comparisons: dict[Hashable, Guard] = {}

    def release(self) -> None:
        """Lets go of all terms and guards. None can be built afterwards."""
        self._interned.clear()
        self._functions.clear()
        self._results.clear()
        self._comparisons.clear()
        self.guards.release()

    def _term(self, op: str, bits: int, args: tuple[Any, ...]) -> Term:
        key = (op, bits, args)
        term = self._interned.get(key)
        if term is None:
            flags = 0
            for argument in args:
                if not isinstance(argument, int):
                    flags |= argument.flags
            term = self._interned[key] = Term(op, bits, args, flags, len(self._interned))
        return term

    def known(self, values: Concrete, bits: int) -> Number:
        """One known number per thread, which is a plain int when all agree."""
        if isinstance(values, int):
            return values
        raw = values.tobytes()
        key = (bits, raw)
        term = self._interned.get(key)
        if term is None:
            if raw[:8] == raw[-8:] and raw[8:] == raw[:-8]:
                return int(values[0])
            term = self._interned[key] = Term("lanes", bits, (), VARYING, len(self._interned))
            term.lanes, term.choices = values, 1
        return term

    def leaf(
        self, identity: Hashable, bits: int, flags: int = 0, args: tuple[Any, ...] = (), label: str = "", born: int = -1
    ) -> Term:
        """An unknown function of `args`. Uniform ones without DATA are inputs that a witness may choose."""
        key = ("leaf", identity, bits, flags, args)
        term = self._interned.get(key)
        if term is None:
            total = flags
            for argument in args:
                total |= flags_of(argument)
            total |= DATA if total & VARYING else 0
            # Leaves with one identity are one function, which a model tells by this number.
            function = self._functions.setdefault(identity, len(self._functions))
            term = self._interned[key] = Term("leaf", bits, args, total, len(self._interned))
            term.lanes, term.label, term.identity, term.own_flags, term.born = function, label, identity, flags, born
        return term

    def variant(
        self, leaf: Term, identity: Hashable = None, args: tuple[Any, ...] | None = None, is_varying: bool = False
    ) -> Term:
        """A leaf like `leaf`, but another function, one of other arguments, or one that each thread has for itself."""
        flags = leaf.own_flags | (VARYING | CROSS if is_varying and leaf.args else VARYING if is_varying else 0)
        args = leaf.args if args is None else args
        return self.leaf(identity or leaf.identity, leaf.bits, flags, args, leaf.label, leaf.born)

    def require(self, condition: Guard) -> None:
        """Notes that only inputs on which `condition` holds are valid, and which of them it leaves one value."""
        self.guards.require(condition)
        while not condition.is_known and not (condition.high.may and condition.low.may):
            subject, number = condition.atom.args
            is_equation = condition.atom.op == "eq" and condition.high.may and isinstance(number, int)
            if is_equation and subject.op == "leaf" and not subject.flags and condition.may == self.guards.everyone:
                self.constants[subject] = number
            condition = condition.high if condition.high.may else condition.low

    def grid_value(self, kind: Grid, axis: int) -> Term:
        """A block index, a block count or a rank in the cluster, 32 bits wide."""
        identity = GridValue(kind, axis)
        return self.leaf(identity, 32, label=identity.label)

    def binary(self, op: str, bits: int, a: Number, b: Number) -> Number:
        if isinstance(a, int) and isinstance(b, int):
            return arithmetic.on_integers(op, bits, a, b) & (1 << bits) - 1
        if b == 0 and op in _ZERO_IS_NEUTRAL:
            return a
        key = (op, bits, a, b)
        result = self._results.get(key)
        if result is None:
            result = self._results[key] = self._binary(op, bits, a, b)
        return result

    def _binary(self, op: str, bits: int, a: Number, b: Number) -> Number:
        if op in _COMMUTATIVE and (isinstance(a, int) or (isinstance(b, Term) and b.serial < a.serial)):
            a, b = b, a
        if b == 0 and op in _ZERO_IS_NEUTRAL:
            return a
        if bits > 64:
            return self.leaf(op, bits, DATA, (a, b))
        if is_concrete(a) and is_concrete(b):
            return self.known(arithmetic.compute(op, bits, concrete(a), concrete(b)), bits)
        if (folded := self._fold(op, bits, a, b)) is not None:
            return folded
        if condition := self._common_pick(a, b):
            (a1, a2), (b1, b2) = _arms(a, condition), _arms(b, condition)
            return self.select(condition, bits, self.binary(op, bits, a1, b1), self.binary(op, bits, a2, b2))
        return self._term(op, bits, (a, b))

    def _common_pick(self, a: Number, b: Number) -> Guard | None:
        if not 0 < _choices(a) * _choices(b) <= _MAX_CHOICES:
            return None
        condition: Guard = next(each.args[0] for each in (a, b) if isinstance(each, Term) and each.op == "select")
        return condition

    def _fold(self, op: str, bits: int, a: Number, b: Number) -> Number | None:
        if isinstance(a, int):
            return 0 if a == 0 and op in ("shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem") else None
        if a is b and op in ("sub", "xor", "and", "or"):
            return 0 if op in ("sub", "xor") else a
        if op == "sub" and a.op == "add" and b in a.args:
            other: Number = a.args[a.args[0] == b]
            return other
        if not isinstance(b, int):
            return None
        if (b == 1 and op in ("mul", "udiv", "sdiv")) or (b == ones(bits) and op == "and"):
            return a
        if (b == 0 and op in ("mul", "and")) or (b == 1 and op in ("urem", "srem")):
            return 0
        if op == "sub":
            return self.binary("add", bits, a, -b & ones(bits))
        if op == "add" and a.op == "add" and isinstance(a.args[1], int):
            return self.binary("add", bits, a.args[0], (a.args[1] + b) & ones(bits))
        if op == "lshr" and a.op == "or" and b < bits and (upper := self._field(a, b, bits - b)) is not None:
            return self.cast("zext", bits - b, bits, upper)
        if op in _DIVISIONS and (parted := self._divide_apart(op, bits, a, b)) is not None:
            return parted
        if op in ("xor", "or") and (flipped := self._change_low_bits(op, bits, a, b)) is not None:
            return flipped
        if a.flags & (VARYING | DATA) or a.choices:
            return None
        # A signed remainder of a counter or block index is taken to be one of a non-negative number.
        if op in ("urem", "srem") and 1 < b <= _MAX_MODULUS and bits >= 32:
            return self._residue(a, b, bits)
        if op == "and" and b in (1, 3):
            return self._residue(a, b + 1, bits)
        if op == "and" and b.bit_count() == 1:
            is_clear = self.guards.literal(self._term("eq", bits, (self._term("and", bits, (a, b)), 0)))
            return self.select(is_clear, bits, 0, b)
        return None

    def _divide_apart(self, op: str, bits: int, value: Term, operand: int) -> Number | None:
        """Divides `block * size + thread` part by part if the divisor goes into `size`, taking nothing to wrap."""
        divisor = operand + 1 if op == "and" else 1 << min(operand, 64) if op.endswith("shr") else operand
        if not 1 < divisor < 1 << bits - 1 or (op == "and" and divisor.bit_count() != 1):
            return None
        if bits < 32 or (value.op == "shl" and op.endswith("shr")):
            # Narrow numbers wrap on purpose, and a shift up and down again cuts out a field.
            return None
        if value.op in ("zext", "sext") and divisor < 1 << value.args[0].bits - 1:
            narrow = self._divide_apart(op, value.args[0].bits, value.args[0], operand)
            return None if narrow is None else self.cast(value.op, value.args[0].bits, bits, narrow)
        whole, rest = sorted(value.args, key=is_concrete) if value.op == "add" else (value, 0)
        if not is_concrete(rest) or _largest(rest) >> bits - 1:
            return None
        quotient = self._exact_quotient(whole, divisor, bits)
        if quotient is None:
            return None
        part = self.binary(op, bits, rest, operand)
        return part if op in ("and", "urem", "srem") else self.binary("add", bits, quotient, part)

    def _change_low_bits(self, op: str, bits: int, value: Term, operand: int) -> Number | None:
        """`(block * size + thread) ^ 64` changes only the thread's part, if that and the operand are below `size`."""
        whole, rest = sorted(value.args, key=is_concrete) if value.op == "add" else (value, value)
        if not is_concrete(rest):
            return None
        span = 1 << max(operand, _largest(rest)).bit_length()
        is_apart = self._exact_quotient(whole, span, bits) is not None
        return self.binary("add", bits, whole, self.binary(op, bits, rest, operand)) if is_apart else None

    def _exact_quotient(self, value: Number, divisor: int, bits: int) -> Number | None:
        if isinstance(value, int) or bits < 32:
            return None
        if value.op in ("zext", "sext"):
            narrow = self._exact_quotient(value.args[0], divisor, value.args[0].bits)
            return None if narrow is None else self.cast(value.op, value.args[0].bits, bits, narrow)
        if value.op not in ("mul", "shl") or not isinstance(amount := value.args[1], int):
            return None
        factor = amount if value.op == "mul" else 1 << min(amount, 64)
        is_multiple = factor % divisor == 0 and factor < 1 << bits - 1
        return self.binary("mul", bits, value.args[0], factor // divisor) if is_multiple else None

    def _residue(self, value: Term, modulus: int, bits: int) -> Number:
        """`value % modulus` as a pick; `k` and `k + 1` get the same conditions, so that they stay related."""
        shift = 0
        if value.op == "add" and isinstance(value.args[1], int):
            value, shift = value.args[0], arithmetic.signed(value.args[1], bits)
        remainder = self._term("urem", bits, (value, modulus))
        result: Number = (modulus - 1 + shift) % modulus
        for residue in range(modulus - 1):
            matches = self.guards.literal(self._term("eq", bits, (remainder, residue)))
            result = self.select(matches, bits, (residue + shift) % modulus, result)
        return result

    def _field(self, value: Number, start: int, count: int) -> Number | None:
        """`count` bits of `value`, if they can be had without the rest: structs travel packed into integers."""
        if isinstance(value, int):
            return value >> start & ones(count)
        if value.op == "lanes":
            return self.cast("trunc", value.bits, count, self.binary("lshr", value.bits, value, start))
        inner: Any = value.args[0] if value.args else 0
        if value.op == "zext" and start >= inner.bits:
            return 0
        if value.op == "zext" and start == 0:
            return self.cast("zext" if count > inner.bits else "trunc", inner.bits, count, inner)
        if value.op == "shl" and isinstance(shift := value.args[1], int):
            if start + count <= shift:
                return 0
            return self._field(inner, start - shift, count) if start >= shift else None
        if value.op in ("and", "or") and value.bits == 64:
            left, right = (self._field(side, start, count) for side in value.args)
            if value.op == "and" and 0 in (left, right):
                return 0
            return None if left is None or right is None else self.binary(value.op, count, left, right)
        return None

    def cast(self, op: str, source_bits: int, bits: int, value: Number) -> Number:
        """`zext`, `sext` or `trunc`."""
        if source_bits == bits:
            return value
        if isinstance(value, int):
            return (arithmetic.signed(value, source_bits) if op == "sext" else value) & (1 << bits) - 1
        key = (op, bits, value)
        result = self._results.get(key)
        if result is None:
            result = self._results[key] = self._cast(op, bits, value)
        return result

    def _cast(self, op: str, bits: int, value: Term) -> Number:
        if max(bits, value.bits) > 64:
            return self.leaf(op, bits, DATA, (value,))
        if value.op == "lanes":
            return self.known(arithmetic.convert(op, value.bits, bits, value.lanes), bits)
        if value.choices:
            condition, then, otherwise = value.args
            return self.select(condition, bits, *(self.cast(op, value.bits, bits, arm) for arm in (then, otherwise)))
        if op == "trunc" and value.op in ("zext", "sext"):
            inner = value.args[0]
            return self.cast(value.op if bits > inner.bits else "trunc", inner.bits, bits, inner)
        if op == "trunc" and (low := self._field(value, 0, bits)) is not None:
            return low
        return self._term(op, bits, (value,))

    def select(self, condition: Guard, bits: int, then: Number, otherwise: Number) -> Number:
        if then == otherwise or condition is self.guards.true:
            return then
        if condition is self.guards.false:
            return otherwise
        if condition.is_known and bits <= 64 and is_concrete(then) and is_concrete(otherwise):
            taken = arithmetic.from_bitset(condition.may, self.threads)
            return self.known(arithmetic.picked(taken, concrete(then), concrete(otherwise)), bits)
        if not condition.is_known and condition.high is self.guards.false and condition.low is self.guards.true:
            condition, then, otherwise = self.guards.negate(condition), otherwise, then
        then, otherwise = _arms(then, condition)[0], _arms(otherwise, condition)[1]
        term = self._term("select", bits, (condition, then, otherwise))
        count = _choices(then) + _choices(otherwise)
        term.choices = count if _choices(then) and _choices(otherwise) and count <= _MAX_CHOICES else 0
        return term

    def compare(self, predicate: str, bits: int, a: Number, b: Number) -> Guard:
        base, swapped, negated = _PREDICATES[predicate]
        if isinstance(a, int) and isinstance(b, int):
            outcome = arithmetic.holds_of_integers(base, bits, b if swapped else a, a if swapped else b)
            return self.guards.true if outcome != negated else self.guards.false
        key = (base, bits, b, a) if swapped else (base, bits, a, b)
        result = self._comparisons.get(key)
        if result is None:
            result = self._comparisons[key] = self._compare(*key)
        return self.guards.negate(result) if negated else result

    def _compare(self, predicate: str, bits: int, a: Number, b: Number) -> Guard:
        guards = self.guards
        if is_concrete(a) and is_concrete(b):
            outcome = arithmetic.holds(predicate, bits, concrete(a), concrete(b))
            if isinstance(outcome, bool):
                return guards.true if outcome else guards.false
            return guards.of_threads(arithmetic.to_bitset(outcome))
        if a is b:
            return guards.true if predicate == "eq" else guards.false
        if isinstance(a, int):
            if predicate == "eq":
                return self.compare("eq", bits, b, a)
            largest = ones(bits - (predicate == "slt"))
            return guards.false if a == largest else self.compare(predicate[0] + "ge", bits, b, (a + 1) & ones(bits))
        if predicate == "ult" and b in (0, 1):
            return self.compare("eq", bits, a, 0) if b else guards.false
        # Front ends route `break` and `return` through a variable that is then compared with a constant.
        is_routing = a.op == "select" and isinstance(b, int) and any(isinstance(arm, int) for arm in a.args[1:])
        if condition := a.args[0] if is_routing else self._common_pick(a, b):
            (a1, a2), (b1, b2) = _arms(a, condition), _arms(b, condition)
            return guards.choose(
                condition, self.compare(predicate, bits, a1, b1), self.compare(predicate, bits, a2, b2)
            )
        if predicate == "eq" and a.op == "zext" and isinstance(b, int):
            inner = a.args[0]
            return guards.false if b >> inner.bits else self.compare("eq", inner.bits, inner, b)
        if predicate == "eq" and isinstance(b, Term) and b.serial < a.serial:
            a, b = b, a
        return guards.literal(self._term(predicate, bits, (a, b)))
