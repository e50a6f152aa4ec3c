"""What the branches on a path have shown about unknown values, and which ways a further branch can go."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from irscan.machine import intervals
from irscan.machine.intervals import EVERYTHING, WORD, Intervals
from irscan.machine.values import BY_WAVE, FUNCTIONS, Choice, Lanes, Term, Test, Value

Facts = dict[Term | Choice, Intervals]
"""The numbers that each value can still be. Never changed in place."""

# Each path carries its own copy, and a kernel's guards are tested again long before so many others.
_MAX_FACTS = 96
# How deep a term is taken apart to try inputs on it; what lies below counts as an input itself.
_MAX_SAMPLED_DEPTH = 8
_SAMPLES = 1024
_TYPICAL = (*range(20), *((1 << bits) + step for bits in range(5, 14) for step in (-1, 0, 1)), 96, 192, 384, WORD)
_OF_WORDS = frozenset(FUNCTIONS) - {"and64", "or64", "xor64", "low", "high", "pair", "equal64"}


def possible(value: Value, facts: Facts) -> Intervals:
    if isinstance(value, int):
        return intervals.span(value, value)
    if isinstance(value, Lanes):
        return intervals.span(int(value.array.min()), int(value.array.max()))
    if value in facts:
        return facts[value]
    if isinstance(value, Choice):
        return intervals.normalized(each for leaf, known, _ in cases(value, facts) for each in possible(leaf, known))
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


def _orders(first: Intervals, second: Intervals) -> Intervals:
    if first and second and max(first[-1][1], second[-1][1]) < 1 << 31:
        can_be = {0: bool(intervals.intersection(first, second)), 1: first[-1][1] > second[0][0]}
        can_be[4] = first[0][0] < second[-1][1]
        return intervals.normalized((order, order) for order, can in can_be.items() if can)
    return intervals.span(0, 4)


def with_fact(facts: Facts, value: Term | Choice, numbers: Intervals) -> Facts:
    extended = {known: each for known, each in facts.items() if known is not value} | {value: numbers}
    if len(extended) > _MAX_FACTS:
        del extended[next(iter(extended))]
    return extended


def cases(value: Value, facts: Facts) -> Iterator[tuple[Value, Facts, tuple[Test, ...]]]:
    """Each thing that a choice can come to, with what is known then and the tests that had to go one way for it."""
    if not isinstance(value, Choice):
        yield value, facts, ()
        return
    test, before = value.test, possible(value.test.subject, facts)
    inside = intervals.intersection(before, test.allowed)
    outside = intervals.intersection(before, intervals.complement(test.allowed))
    if not (inside and outside):
        yield from cases(value.yes if inside else value.no, facts)
        return
    for side, numbers in ((value.yes, inside), (value.no, outside)):
        for leaf, known, tests in cases(side, with_fact(facts, test.subject, numbers)):
            yield leaf, known, (test, *tests)


def shared_facts(first: Facts, second: Facts) -> Facts:
    if first is second:
        return first
    united = ((value, intervals.union(numbers, second[value])) for value, numbers in first.items() if value in second)
    return {value: numbers for value, numbers in united if numbers != possible(value, {})}


def contradiction(first: Facts, second: Facts) -> Term | Choice | None:
    """A value of which two paths know opposite things."""
    for value, numbers in reversed(first.items()):
        if value in second and not intervals.intersection(numbers, second[value]):
            return value
    return None


def has_example(facts: Facts, subject: Term) -> bool:
    """Whether inputs turn up that satisfy the fact on `subject` and those on other terms of the same inputs."""
    own = _inputs(subject)
    related = [each for each in facts if isinstance(each, Term) and not own.isdisjoint(_inputs(each))]
    if len(related) <= 1:
        return True
    chance = random.Random(0)
    edges = [edge + step & WORD for each in related for span in facts[each] for edge in span for step in (-1, 0, 1)]
    pool = np.array(
        [*_TYPICAL, *edges, *(chance.getrandbits(bits) for bits in range(4, 20) for _ in range(4))], np.uint64
    )
    generator, columns = np.random.default_rng(0), {}
    for term in sorted({each for other in related for each in _inputs(other)}, key=lambda each: each.number):
        fitting = pool[_holds(pool, facts.get(term, EVERYTHING))]
        columns[term] = generator.choice(fitting if fitting.size else pool, _SAMPLES)
    return bool(np.logical_and.reduce([_holds(_sample(each, columns), facts[each]) for each in related]).any())


def _is_computed(term: Term, depth: int) -> bool:
    is_uniform = not term.flags & BY_WAVE and not any(isinstance(each, Choice) for each in term.arguments)
    return depth < _MAX_SAMPLED_DEPTH and term.name in _OF_WORDS and is_uniform


def _inputs(term: Term, depth: int = 0) -> set[Term]:
    if not _is_computed(term, depth):
        return {term}
    return {found for each in term.arguments if isinstance(each, Term) for found in _inputs(each, depth + 1)}


def _sample(value: Value, columns: dict[Term, Any], depth: int = 0) -> Any:
    if isinstance(value, int):
        return np.full(1, value, np.uint64)
    assert isinstance(value, Term)
    if not _is_computed(value, depth):
        return columns[value]
    return FUNCTIONS[value.name](*(_sample(each, columns, depth + 1) for each in value.arguments)).astype(np.uint64)


def _holds(samples: Any, numbers: Intervals) -> Any:
    return np.logical_or.reduce([(low <= samples) & (samples <= high) for low, high in numbers])
