"""Conversions and choices among the three kinds of run-time value: numbers, conditions and pointers."""

from collections.abc import Hashable, Sequence

from irscan.execution.events import Address, MemoryObject, Pointer
from irscan.ir.types import LDS_SPACE, Type
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import CROSS, DATA, VARYING, Guard, Number, Term, flags_of
from irscan.symbolic.terms import Terms

Result = Number | Guard | Pointer
UNMODELLED = VARYING | DATA | CROSS
# Beyond any LDS. The hardware drops such an access, by which Triton masks the lanes that it does not want.
_MAX_LDS_ADDRESS = 1 << 24


class Algebra:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.guards = terms.guards
        self.null = MemoryObject("none", "null")
        self.some_lds = MemoryObject("lds", "LDS of unknown origin")
        self._buffers: dict[Term, MemoryObject] = {}
        self._bases: dict[MemoryObject, Term] = {}
        self.now = -1
        """The time of the load or call that is being evaluated."""
        self._unknowns = 0

    def unknown(self, bits: int, flags: int = UNMODELLED) -> Term:
        """A value related to no other."""
        self._unknowns += 1
        return self.terms.leaf(("unknown", self._unknowns), bits, flags, born=self.now)

    def function_of(self, identity: Hashable, bits: int, operands: Sequence[Result], flags: int = 0) -> Term:
        plain = tuple(self.number(each, 64) if isinstance(each, Pointer) else each for each in operands)
        return self.terms.leaf(identity, bits, flags, plain, born=self.now if flags & DATA else -1)

    def point_at(self, target: MemoryObject, offset: Number = 0) -> Pointer:
        return Pointer((Address(self.guards.true, target, offset),))

    def number(self, value: Result, bits: int) -> Number:
        if isinstance(value, Guard):
            return self.terms.select(value, bits, 1, 0)
        if not isinstance(value, Pointer):
            return value
        result: Number | None = None
        for address in value.addresses:
            base = 0 if address.object is self.null else self.terms.leaf(address.object, 64)
            here = self.terms.binary("add", 64, base, address.offset)
            result = here if result is None else self.terms.select(address.when, 64, here, result)
        return self.terms.cast("trunc", 64, min(bits, 64), result or 0)

    def condition(self, value: Result) -> Guard:
        if isinstance(value, Guard):
            return value
        number = self.number(value, 64)
        return self.terms.compare("ne", 64 if isinstance(number, int) else number.bits, number, 0)

    def pointer(self, value: Result, of: Type) -> Pointer:
        """A number used as an address points into an object of its own, of which nothing else is known."""
        if isinstance(value, Pointer):
            return value
        number = self.number(value, 64)
        is_nowhere = isinstance(number, int) and not 0 < number < _MAX_LDS_ADDRESS
        if of.space == LDS_SPACE and not is_nowhere:
            return self.point_at(self.some_lds, self.unknown(64))
        if isinstance(number, int):
            return self.point_at(self.null, number)
        if number not in self._buffers:
            self._buffers[number] = MemoryObject("global", number.label or "a buffer")
            self._bases[self._buffers[number]] = number
        differs = number.flags & VARYING
        return self.point_at(self._buffers[number], self.function_of("base", 64, [number]) if differs else 0)

    def base_of(self, target: MemoryObject) -> Term | None:
        """The number that an object was made from, if it was."""
        return self._bases.get(target)

    def is_stray(self, pointer: Pointer) -> bool:
        """Whether it was made from a number."""
        return any(each.object is self.some_lds or each.object in self._bases for each in pointer.addresses)

    def coerce(self, value: Result, to: Type) -> Result:
        if to.kind == "ptr":
            return self.pointer(value, to)
        if to.kind == "int" and to.bits == 1:
            return self.condition(value)
        return self.number(value, to.bits) if isinstance(value, Guard) else value

    def moved(self, pointer: Pointer, distance: Number) -> Pointer:
        if distance == 0:
            return pointer
        if pointer.moves is None:
            pointer.moves = {}
        moved = pointer.moves.get(distance)
        if moved is None:
            addresses = [each.at(self.terms.binary("add", 64, each.offset, distance)) for each in pointer.addresses]
            moved = pointer.moves[distance] = Pointer(tuple(addresses))
        return moved

    def choose(self, condition: Guard, bits: int, then: Result, otherwise: Result) -> Result:
        guards = self.guards
        if condition is guards.true or then == otherwise:
            return then
        if condition is guards.false:
            return otherwise
        if isinstance(then, Pointer) or isinstance(otherwise, Pointer):
            return self._choose_pointer(condition, self._any_pointer(then), self._any_pointer(otherwise))
        if isinstance(then, Guard) or isinstance(otherwise, Guard):
            return guards.choose(condition, self.condition(then), self.condition(otherwise))
        return self.terms.select(condition, bits, then, otherwise)

    def _any_pointer(self, value: Result) -> Pointer:
        return value if isinstance(value, Pointer) else self.point_at(self.null, self.number(value, 64))

    def _choose_pointer(self, condition: Guard, then: Pointer, otherwise: Pointer) -> Pointer:
        guards = self.guards
        merged = {
            (a.object, a.noalias_calls): a.at(a.offset, guards.without(a.when, condition)) for a in otherwise.addresses
        }
        for address in then.addresses:
            when, offset = guards.both(address.when, condition), address.offset
            if other := merged.get((address.object, address.noalias_calls)):
                when, offset = guards.either(when, other.when), self.terms.select(condition, 64, offset, other.offset)
            merged[address.object, address.noalias_calls] = address.at(offset, when)
        return Pointer(tuple(address for address in merged.values() if address.when.may))

    def merge(self, options: Sequence[tuple[Guard, Result]], bits: int) -> Result:
        """The value of whichever option's guard holds; the guards exclude each other."""
        covered, result = options[-1]
        for guard, value in reversed(options[:-1]):
            covered = self.guards.either(covered, guard)
            if value != result:
                result = self.choose(self.guards.simplify(guard, covered), bits, value, result)
        return result

    def given(self, value: Result, guard: Guard) -> Result:
        """The value without the choices that `guard` decides, such as the one that a `break` left behind."""
        if isinstance(value, Pointer):
            offsets = [self._number_given(each.offset, guard) for each in value.addresses]
            if offsets == [each.offset for each in value.addresses]:
                return value
            return Pointer(tuple(x.at(new) for x, new in zip(value.addresses, offsets, strict=True)))
        return self._number_given(value, guard) if isinstance(value, Term) else value

    def _number_given(self, value: Number, guard: Guard) -> Number:
        while isinstance(value, Term) and value.op == "select":
            condition, then, otherwise = value.args
            left = self.guards.simplify(condition, guard)
            if left is not self.guards.true and left is not self.guards.false:
                break
            value = then if left is self.guards.true else otherwise
        return value

    def compare(self, predicate: str, bits: int, a: Result, b: Result) -> Guard:
        if isinstance(a, Pointer) and isinstance(b, Pointer) and len(a.addresses) == len(b.addresses) == 1:
            left, right = a.addresses[0], b.addresses[0]
            if left.object is right.object:
                return self.terms.compare(predicate.replace("u", "s"), 64, left.offset, right.offset)
            is_allocated = {left.object.space, right.object.space} & {"lds", "private"}
            if is_allocated and predicate in ("eq", "ne") and self.some_lds not in (left.object, right.object):
                return self.guards.true if predicate == "ne" else self.guards.false
        return self.terms.compare(predicate, bits, self.number(a, bits), self.number(b, bits))

    def binary(self, op: str, bits: int, a: Result, b: Result) -> Result:
        if bits == 1 and op in ("and", "or", "xor", "add", "sub"):
            left, right = self.condition(a), self.condition(b)
            if op in ("and", "or"):
                return (self.guards.both if op == "and" else self.guards.either)(left, right)
            return self.guards.choose(left, self.guards.negate(right), right)
        if isinstance(b, Pointer) and not isinstance(a, Pointer) and op == "add":
            a, b = b, a
        if isinstance(a, Pointer) and (result := self._pointer_arithmetic(op, bits, a, b)) is not None:
            return result
        return self.terms.binary(op, bits, self.number(a, bits), self.number(b, bits))

    def _pointer_arithmetic(self, op: str, bits: int, a: Pointer, b: Result) -> Result | None:
        """Keeps an address that was turned into an integer tied to its object."""
        terms = self.terms
        if isinstance(b, Pointer):
            if op == "sub" and len(a.addresses) == len(b.addresses) == 1:
                left, right = a.addresses[0], b.addresses[0]
                if left.object is right.object:
                    return terms.cast("trunc", 64, bits, terms.binary("sub", 64, left.offset, right.offset))
            return None
        amount = terms.cast("sext", bits, 64, self.number(b, bits))
        if op in ("add", "sub"):
            return self.moved(a, amount if op == "add" else terms.binary("sub", 64, 0, amount))
        # Rounding down to an alignment, which an LDS array is taken to have itself.
        if op == "and" and isinstance(amount, int) and amount >> 12 == ones(52):
            return Pointer(tuple(x.at(terms.binary("and", 64, x.offset, amount)) for x in a.addresses))
        return None

    def flags(self, value: Result) -> int:
        return flags_of(self.number(value, 64) if isinstance(value, Pointer) else value)
