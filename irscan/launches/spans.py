"""The range of a host value. Sizes are taken not to overflow."""

import math
from dataclasses import replace
from functools import reduce

from irscan.core.launches import UNKNOWN, Span
from irscan.launches.constraints import Constraints
from irscan.launches.expressions import Choice, Node, Operation, Symbol, Value
from irscan.launches.intervals import Intervals, every, only


class Spans:
    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._resolved: dict[Node, Value] = {}
        self._known: dict[Node, Span] = {}
        self._divisors: dict[Value, int] = {}
        for subject, values in constraints.items():
            if isinstance(subject, Operation) and values == only(0) and (divisor := _divisor_of(subject)):
                dividend = unwidened(self.resolve(subject.operands[0]))
                self._divisors[dividend] = math.lcm(divisor, self._divisors.get(dividend, 1))

    def resolve(self, value: Value) -> Value:
        return self._constraints.resolve(value, self._resolved)

    def of(self, value: Value) -> Span:
        simple = self.resolve(value)
        if not isinstance(simple, Node):
            return Span.exactly(simple) if isinstance(simple, int) else UNKNOWN
        if simple not in self._known:
            span = _within(self._derived(simple), self._tested(simple))
            if divisor := self._divisors.get(simple):
                span = replace(span, step=math.lcm(span.step, divisor))
            self._known[simple] = span
        return _within(self._known[simple], self._tested(value))

    def _tested(self, value: Value) -> Span:
        if not isinstance(value, Node) or value not in self._constraints:
            return UNKNOWN
        return hull(self._constraints[value], value.bits)

    def _of_arm(self, value: Choice, arm: int) -> Span:
        """Within what the tests on the way to the arm allow, which is how `min(n, 8)` gets its limit."""
        taken = self.resolve(value.arms[arm])
        if not isinstance(taken, Node):
            return self.of(taken)
        tests = Constraints()
        for subject, allowed in value.join.arms[arm].items():
            if isinstance(subject, Symbol | Operation):
                tests.restrict(self.resolve(subject), allowed)
        return _within(self.of(value.arms[arm]), hull(tests[taken], taken.bits) if taken in tests else UNKNOWN)

    def _derived(self, value: Node) -> Span:
        if isinstance(value, Choice):
            arms = [self._of_arm(value, arm) for arm in self._constraints.open_arms(value)]
            return reduce(Span.joined, arms) if arms else UNKNOWN
        if not isinstance(value, Operation):
            return UNKNOWN
        name, first, second = value.name, value.operands[0], value.operands[-1]
        if name == "zext" and value.width == 1:
            return Span(0, 1)
        if name in ("sext", "zext") or (name == "part" and second == 0 and value.bits >= 32):
            span = self.of(first)
            fits = all(bound is None or abs(bound) < 1 << value.bits - 1 for bound in (span.low, span.high))
            return span if fits and (name != "zext" or (span.low or 0) >= 0) else UNKNOWN
        return _with_constant(name, self.of(first), second) if isinstance(second, int) else UNKNOWN


def unwidened(value: Value) -> Value:
    return value.operands[0] if isinstance(value, Operation) and value.name in ("zext", "sext") else value


def _divisor_of(remainder: Operation) -> int:
    """0 unless it is the remainder of a division by a constant."""
    constant = remainder.operands[-1]
    if not isinstance(constant, int) or constant < 1:
        return 0
    if remainder.name == "and":
        return constant + 1 if (constant + 1).bit_count() == 1 else 0
    return constant if remainder.name in ("srem", "urem") else 0


def hull(values: Intervals, bits: int) -> Span:
    ((least, most),) = every(bits)
    # What is left of an unsigned number by a lower bound includes all that reads as negative.
    if len(values) > 1 and values[0] == (least, -1) and values[-1][1] == most:
        values = values[1:]
    low, high = values[0][0], values[-1][1]
    # A bound near the end of the range only says that some sum does not wrap.
    return Span(None if low < least // 2 else low, None if high > most // 2 else high)


def _within(ours: Span, theirs: Span) -> Span:
    if theirs.low is None and theirs.high is None:
        return ours
    low = max((each.low for each in (ours, theirs) if each.low is not None), default=None)
    high = min((each.high for each in (ours, theirs) if each.high is not None), default=None)
    return ours if low is not None and high is not None and low > high else Span(low, high, ours.step)


def _with_constant(name: str, span: Span, constant: int) -> Span:
    if name in ("shl", "lshr", "ashr") and 0 <= constant < 64:
        name, constant = "mul" if name == "shl" else "sdiv", 1 << constant
    low, high = span.low, span.high
    if name == "add":
        step = math.gcd(span.step, constant)
        return Span(None if low is None else low + constant, None if high is None else high + constant, step)
    if name == "and" and constant:
        step = constant & -constant
        return Span(0, constant, step) if constant > 0 else Span(None if low is None else low & constant, high, step)
    if constant <= 0:
        return UNKNOWN
    if name == "mul":
        return Span(low and low * constant, high and high * constant, span.step * constant)
    if name in ("udiv", "sdiv") and (low or 0) >= 0:
        return Span(low and low // constant, high and high // constant)
    return Span(0 if name == "urem" else None, constant - 1) if name in ("urem", "srem") else UNKNOWN
