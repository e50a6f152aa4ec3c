"""What a register holds, for all waves of a workgroup at once.

A value is a number, an array of known numbers, a term that stands for an unknown one, or a choice between values on a
test. Choices form ordered decision diagrams, so flags and lane masks that are combined and taken apart again come back
as what they were. Equal values are the same object.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irscan.machine import intervals
from irscan.machine.intervals import WORD, Intervals

Array = NDArray[np.uint64]
DOUBLE_WORD = (1 << 64) - 1

BY_WAVE, BY_LANE = 1, 2
"""The value may differ between waves, or between lanes too. In a scalar register the latter means a lane mask."""
DATA = 4
"""It was loaded from vector memory, or singles out a thread by a number that is not known."""
MERGED = 8
"""It depends on which of two paths was taken, and what told them apart was not kept."""
LOST = 16
"""It stands for the values of many iterations, or grew too large, so its relation to other values is not known."""

# Each operation on choices multiplies their sizes. Lane masks of ten nested conditions stay below this.
_MAX_CHOICE_SIZE = 14
_SIGN = 1 << 31
_ORDERS_BELOW = {"below": ((3, 4),), "less": ((2, 2), (4, 4)), "equal": ((0, 0),)}
_ORDERS_ABOVE = {"below": ((1, 2),), "less": ((1, 1), (3, 3)), "equal": ((0, 0),)}


@dataclass(eq=False, slots=True)
class Lanes:
    array: Array
    """One row for each wave and one column for each lane, or a single column where the lanes agree."""
    flags: int
    number: int


@dataclass(eq=False, slots=True)
class Term:
    name: str
    arguments: "tuple[Value, ...]"
    flags: int
    number: int


@dataclass(eq=False, slots=True)
class Test:
    """Whether `subject` lies in `allowed`, which never holds 0, so that a test and its opposite are one object."""

    subject: Term
    allowed: Intervals
    excluded: Intervals
    number: int


@dataclass(eq=False, slots=True)
class Choice:
    test: Test
    yes: "Value"
    no: "Value"
    flags: int
    size: int
    number: int


Value = int | Lanes | Term | Choice


def flags_of(value: Value) -> int:
    return 0 if isinstance(value, int) else value.flags


def as_array(value: int | Lanes) -> Array:
    return np.full((1, 1), value, np.uint64) if isinstance(value, int) else value.array


def _order(first: Any, second: Any) -> Any:
    """0 for equal numbers, else 1, plus 1 if the first is less as a signed number, plus 2 if as an unsigned one."""
    return (first != second) * (1 + ((first ^ _SIGN) < (second ^ _SIGN)) + 2 * (first < second))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b & WORD,
    "sub": lambda a, b: a - b & WORD,
    "mul": lambda a, b: a * b & WORD,
    "mul_high": lambda a, b: a * b >> 32,
    "shl": lambda a, b: a << (b & 31) & WORD,
    "shr": lambda a, b: a >> (b & 31),
    "ashr": lambda a, b: ((a ^ _SIGN) >> (b & 31)) - (_SIGN >> (b & 31)) & WORD,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "and64": lambda a, b: a & b,
    "or64": lambda a, b: a | b,
    "xor64": lambda a, b: a ^ b,
    "low": lambda a: a & WORD,
    "high": lambda a: a >> 32,
    "pair": lambda low, high: low | high << 32,
    "equal": lambda a, b: a == b,
    "below": lambda a, b: a < b,
    "less": lambda a, b: (a ^ _SIGN) < (b ^ _SIGN),
    "equal64": lambda a, b: a == b,
    "order": _order,
    "either": lambda condition, yes, no: np.where(condition, yes, no),
}
"""Each takes numbers or arrays."""
_COMMUTATIVE = frozenset(("add", "mul", "mul_high", "and", "or", "xor", "and64", "or64", "xor64", "equal64"))
_NEUTRAL = {"add": 0, "mul": 1, "shl": 0, "shr": 0, "ashr": 0, "and": WORD, "and64": DOUBLE_WORD}
_NEUTRAL |= dict.fromkeys(("or", "xor", "or64", "xor64"), 0)
_ABSORBING = {"mul": 0, "mul_high": 0, "and": 0, "and64": 0, "or": WORD, "or64": DOUBLE_WORD}


class Values:
    """Makes the values of one kernel."""

    def __init__(self, wave_size: int, waves: int) -> None:
        self.wave_size = wave_size
        self.all_lanes = (1 << wave_size) - 1
        self.lane_numbers: Array = np.arange(wave_size, dtype=np.uint64)[None, :]
        self._made: dict[Hashable, Any] = {}
        self.wave_numbers = self.lanes(np.arange(waves)[:, None])

    def lanes(self, array: NDArray[Any]) -> int | Lanes:
        array = array.astype(np.uint64, copy=False)
        if (array == array[:, :1]).all():
            array = array[:, :1]
        if (array == array[:1]).all():
            array = array[:1]
        if array.size == 1:
            return int(array[0, 0])
        flags = BY_WAVE | BY_LANE if array.shape[1] > 1 else BY_WAVE
        made: Lanes = self._made.setdefault((array.shape, array.tobytes()), Lanes(array, flags, len(self._made)))
        return made

    def symbol(self, identity: Hashable, flags: int) -> Term:
        """An unknown of its own for each identity."""
        made: Term = self._made.setdefault((identity, flags), Term("", (), flags, len(self._made)))
        return made

    def term(self, name: str, *arguments: Value, flags: int = 0, is_scalar: bool = False) -> Term:
        """An unknown that is the same wherever the arguments are."""
        for argument in arguments:
            flags |= flags_of(argument)
        if is_scalar:
            flags &= ~BY_LANE
        made: Term = self._made.setdefault((name, arguments, flags), Term(name, arguments, flags, len(self._made)))
        return made

    def apply(self, name: str, *arguments: Value) -> Value:
        """One of FUNCTIONS, or `mask` (a lane mask from a 0 or 1 in each lane), or `select` (by a lane mask)."""
        key = (name, *arguments)
        if key not in self._made:
            self._made[key] = self._distribute(name, arguments)
        made: Value = self._made[key]
        return made

    def within(self, subject: Value, allowed: Intervals) -> Value:
        """1 if the subject lies in the set, else 0."""
        while isinstance(subject, Term) and subject.name in ("add", "shr"):
            inner, constant = subject.arguments
            if not isinstance(constant, int):
                break
            is_sum = subject.name == "add"
            allowed = (
                intervals.shifted(allowed, -constant)
                if is_sum
                else intervals.before_right_shift(allowed, constant & 31)
            )
            subject = inner
        assert isinstance(subject, Term)
        if allowed in ((), intervals.EVERYTHING):
            return int(bool(allowed))
        is_opposite = allowed[0][0] == 0
        excluded = intervals.complement(allowed)
        allowed, excluded = (excluded, allowed) if is_opposite else (allowed, excluded)
        test = self._made.setdefault((subject, allowed), Test(subject, allowed, excluded, len(self._made)))
        return self._choice(test, int(not is_opposite), int(is_opposite))

    def either(self, condition: Value, yes: Value, no: Value) -> Value:
        """`condition` is 0 or 1."""
        return yes if yes == no else self.apply("either", condition, yes, no)

    def _distribute(self, name: str, arguments: tuple[Value, ...]) -> Value:
        if (simple := self._shortcut(name, arguments)) is not None:
            return simple
        if name == "either" and _is_one_unknown(*arguments):
            # Its tests then concern one term, whose range outlives the merging of the paths that chose it.
            flags = reduce(int.__or__, map(flags_of, arguments)) & ~MERGED
            return Term(name, arguments, flags, len(self._made))
        choices = [each for each in arguments if isinstance(each, Choice)]
        if not choices:
            return self._compute(name, arguments)
        if sum(each.size for each in set(choices)) > _MAX_CHOICE_SIZE:
            opaque = self.term(name + "?", *arguments, flags=LOST)
            return self.within(opaque, ((1, WORD),)) if name in ("equal", "below", "less", "equal64") else opaque
        test = min((each.test for each in choices), key=lambda each: each.number)
        yes, no = (self.apply(name, *(_given(each, test, holds) for each in arguments)) for holds in (True, False))
        return self._choose(test, yes, no)

    def _shortcut(self, name: str, arguments: tuple[Value, ...]) -> Value | None:
        first, last = arguments[0], arguments[-1]
        if name in ("either", "select"):
            if first == 0 or arguments[1] == last:
                return last
            return arguments[1] if first == (1 if name == "either" else self.all_lanes) else None
        if name in _COMMUTATIVE and isinstance(first, int):
            first, last = last, first
        if last == _NEUTRAL.get(name):
            return first
        return last if last == _ABSORBING.get(name) else None

    def _choose(self, test: Test, yes: Value, no: Value) -> Value:
        yes, no = _given(yes, test, True), _given(no, test, False)
        earlier = [each.test for each in (yes, no) if isinstance(each, Choice) and each.test.number < test.number]
        if not earlier:
            return self._choice(test, yes, no)
        first = min(earlier, key=lambda each: each.number)
        sides = (self._choose(test, _given(yes, first, side), _given(no, first, side)) for side in (True, False))
        return self._choice(first, *sides)

    def _choice(self, test: Test, yes: Value, no: Value) -> Value:
        if yes == no:
            return yes
        flags = test.subject.flags | flags_of(yes) | flags_of(no)
        size = 1 + sum(each.size for each in (yes, no) if isinstance(each, Choice))
        made: Choice = self._made.setdefault((test, yes, no), Choice(test, yes, no, flags, size, len(self._made)))
        return made

    def _compute(self, name: str, arguments: tuple[Value, ...]) -> Value:
        known = [each for each in arguments if isinstance(each, int | Lanes)]
        if len(known) == len(arguments):
            if name in FUNCTIONS and not any(isinstance(each, Lanes) for each in known):
                return int(FUNCTIONS[name](*known))
            return self.lanes(self._on_arrays(name, [as_array(each) for each in known]))
        if name in _COMMUTATIVE:
            arguments = tuple(sorted(arguments, key=lambda each: each.number if isinstance(each, Term) else 1 << 62))
        first, last = arguments[0], arguments[-1]
        if name in ("equal", "below", "less"):
            return self._compare(name, first, last)
        if name == "equal64":
            return 1 if first == last else self.within(self.term(name, *arguments), ((1, WORD),))
        if name == "select" and isinstance(first, Term):
            bit = self.term("bit", first, flags=BY_LANE | BY_WAVE)
            return self.either(self.within(bit, ((1, WORD),)), arguments[1], last)
        if name in ("add", "sub"):
            return self._sum(name, first, last)
        if first == last and name.startswith(("and", "or", "xor")):
            return 0 if name.startswith("xor") else first
        if isinstance(first, Term) and (regrouped := self._regroup(name, first, last)) is not None:
            return regrouped
        return self.term(name, *arguments, flags=BY_LANE if name == "select" else 0)

    def _regroup(self, name: str, first: Term, last: Value) -> Value | None:
        """Undoes the splitting of 64 bits into two registers, and the reverse."""
        if name in ("low", "high") and first.name == "pair":
            return first.arguments[name == "high"]
        if name == "pair" and first.name == "low" and last is self.apply("high", first.arguments[0]):
            return first.arguments[0]
        return None

    def _on_arrays(self, name: str, arrays: list[Array]) -> Any:
        if name == "mask":
            return np.bitwise_or.reduce(arrays[0] << self.lane_numbers, axis=1, keepdims=True)
        if name == "select":
            return np.where(arrays[0] >> self.lane_numbers & 1, *arrays[1:])
        return FUNCTIONS[name](*arrays)

    def _sum(self, name: str, first: Value, second: Value) -> Value:
        """Keeps the known part of a sum outermost, where ranges and addresses can be read off."""
        (left, left_known), (right, right_known) = split_sum(first), split_sum(second)
        known = self.apply(name, left_known, right_known)
        if right is None:
            unknown = left
        elif name == "sub" and left is right:
            return known
        elif name == "add":
            unknown = self.term(name, *sorted((left, right), key=lambda each: each.number)) if left else right
        else:
            unknown = self.term(name, left or 0, right)
        assert unknown
        return unknown if known == 0 else self.term("add", unknown, known)

    def _compare(self, name: str, first: Value, second: Value) -> Value:
        if first == second:
            return int(name == "equal")
        constant, subject = (second, first) if isinstance(second, int) else (first, second)
        if isinstance(constant, int):
            bias = _SIGN if name == "less" else 0
            edge = constant ^ bias
            ordered = intervals.span(0, edge - 1) if subject is first else intervals.span(edge + 1, WORD)
            allowed = intervals.span(constant, constant) if name == "equal" else intervals.shifted(ordered, bias)
            if name != "equal" or not flags_of(subject) & BY_WAVE:
                return self.within(subject, allowed)
            return self.within(self.term("same", subject, flags=DATA), allowed)
        assert not isinstance(first, int)
        assert not isinstance(second, int)
        flags = DATA if name == "equal" and (first.flags | second.flags) & BY_WAVE else 0
        if first.number < second.number:
            return self.within(self.term("order", first, second, flags=flags), _ORDERS_BELOW[name])
        return self.within(self.term("order", second, first, flags=flags), _ORDERS_ABOVE[name])


def _is_one_unknown(condition: Value, yes: Value, no: Value) -> bool:
    """Whether a choice is between numbers of which one is not known, and not between flags or lane masks."""
    is_per_lane = any(flags_of(each) & BY_LANE for each in (condition, yes, no))
    return not is_per_lane and (isinstance(yes, Term) or isinstance(no, Term))


def split_sum(value: Value) -> tuple[Term | None, int | Lanes]:
    """The unknown and the known part of a value that is no choice."""
    if isinstance(value, int | Lanes):
        return None, value
    assert isinstance(value, Term)
    if value.name == "add":
        unknown, known = value.arguments
        if isinstance(unknown, Term) and isinstance(known, int | Lanes):
            return unknown, known
    return value, 0


def _given(value: Value, test: Test, holds: bool) -> Value:
    if isinstance(value, Choice) and value.test is test:
        return value.yes if holds else value.no
    return value
