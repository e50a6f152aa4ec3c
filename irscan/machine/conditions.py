"""What the branches on a path have shown about unknown values, and which ways a further branch can go."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

from irscan.machine import intervals
from irscan.machine.intervals import EVERYTHING, Intervals
from irscan.machine.values import Choice, Lanes, Term, Test, Value

Facts = dict[Term, Intervals]
"""The numbers that each value can still be. Never changed in place."""

# Each path carries its own copy, and a kernel's guards are tested again long before so many others.
_MAX_FACTS = 64
# Each branch is tried on each alternative. A failed "a and b and c and d" takes this many.
_MAX_ALTERNATIVES = 4


def possible(value: Value, facts: Facts) -> Intervals:
    if isinstance(value, int):
        return intervals.span(value, value)
    if isinstance(value, Lanes):
        return intervals.span(int(value.array.min()), int(value.array.max()))
    if isinstance(value, Choice):
        return intervals.union(possible(value.yes, facts), possible(value.no, facts))
    if value.name == "either":
        return _chosen(value, facts)
    if value in facts:
        return facts[value]
    if value.name == "order":
        return _orders(*(possible(each, facts) for each in value.arguments))
    if len(value.arguments) == 2 and isinstance(constant := value.arguments[1], int):
        if value.name == "and":
            return intervals.span(0, constant)
        if value.name == "add":
            return intervals.shifted(possible(value.arguments[0], facts), constant)
        if value.name == "shr":
            bits = constant & 31
            return intervals.normalized((a >> bits, b >> bits) for a, b in possible(value.arguments[0], facts))
    return EVERYTHING


def _chosen(value: Term, facts: Facts) -> Intervals:
    """Choices among choices are not followed, since each step would double the work."""
    condition, *sides = value.arguments
    outcomes = {leaf for leaf, _, _ in cases(condition, facts, _recorded)}
    feasible = (side for side, ruled_out in zip(sides, (0, 1), strict=True) if outcomes != {ruled_out})
    numbers = intervals.normalized(span for side in feasible for span in _recorded(side, facts))
    return intervals.intersection(numbers, facts.get(value, EVERYTHING))


def _recorded(value: Value, facts: Facts) -> Intervals:
    return facts.get(value, EVERYTHING) if isinstance(value, Term) else possible(value, {})


def _orders(first: Intervals, second: Intervals) -> Intervals:
    if first and second and max(first[-1][1], second[-1][1]) < 1 << 31:
        can_be = {0: bool(intervals.intersection(first, second)), 1: first[-1][1] > second[0][0]}
        can_be[4] = first[0][0] < second[-1][1]
        return intervals.normalized((order, order) for order, can in can_be.items() if can)
    return intervals.span(0, 4)


def with_fact(facts: Facts, value: Term, numbers: Intervals) -> Facts:
    extended = facts.copy()
    extended.pop(value, None)
    extended[value] = numbers
    if len(extended) > _MAX_FACTS:
        del extended[next(iter(extended))]
    return extended


def cases(
    value: Value, facts: Facts, bounds: Callable[[Value, Facts], Intervals] = possible
) -> Iterator[tuple[Value, Facts, tuple[Test, ...]]]:
    """Each thing that a choice can come to, with what is known then and the tests that had to go one way for it."""
    if not isinstance(value, Choice):
        yield value, facts, ()
        return
    test, before = value.test, bounds(value.test.subject, facts)
    inside = intervals.intersection(before, test.allowed)
    outside = intervals.intersection(before, test.excluded)
    if not before:
        return
    if not (inside and outside):
        yield from cases(value.yes if inside else value.no, facts, bounds)
        return
    for side, numbers in ((value.yes, inside), (value.no, outside)):
        for leaf, known, tests in cases(side, with_fact(facts, test.subject, numbers), bounds):
            yield leaf, known, (test, *tests)


def shared_facts(first: Facts, second: Facts) -> Facts:
    if first is second:
        return first
    shared = {}
    for value, numbers in first.items():
        if (others := second.get(value)) == numbers:
            shared[value] = numbers
        elif others is not None and (united := intervals.union(numbers, others)) != possible(value, {}):
            shared[value] = united
    return shared


def contradiction(first: Facts, second: Facts) -> Term | None:
    """A value of which two paths know opposite things."""
    for value, numbers in reversed(first.items()):
        if value in second and not intervals.intersection(numbers, second[value]):
            return value
    return None


@dataclass(frozen=True)
class Knowledge:
    """One of the alternatives holds. That "a and b" has failed is known of neither a nor b."""

    alternatives: tuple[Facts, ...]
    blurred: frozenset[Term] = frozenset()
    """The values of which something was forgotten, to keep the alternatives few."""

    @cached_property
    def facts(self) -> Facts:
        """What holds in all of them."""
        return reduce(shared_facts, self.alternatives)


def any_of(alternatives: Iterable[Facts], blurred: frozenset[Term]) -> Knowledge:
    """Two alternatives that differ in one value become one, which loses nothing."""
    kept: list[Facts] = []
    for facts in alternatives:
        while (close := next((each for each in kept if len(differences(each, facts)) <= 1), None)) is not None:
            kept.remove(close)
            facts = shared_facts(close, facts)
        if len(kept) == _MAX_ALTERNATIVES:
            close = min(kept, key=lambda each: len(differences(each, facts)))
            kept.remove(close)
            blurred |= differences(close, facts)
            facts = shared_facts(close, facts)
        kept.append(facts)
    return Knowledge(tuple(kept), blurred)


def differences(first: Facts, second: Facts) -> set[Term]:
    return set() if first is second else {value for value, _ in first.items() ^ second.items()}


def implies(facts: Facts, others: Facts) -> bool:
    return all(
        value in facts and intervals.union(facts[value], numbers) == numbers for value, numbers in others.items()
    )
