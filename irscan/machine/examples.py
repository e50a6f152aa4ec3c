"""Tries inputs on a path's conditions, where these are on different terms of the same inputs."""

import random
from typing import Any

import numpy as np

from irscan.machine.conditions import Facts, possible
from irscan.machine.intervals import WORD, Intervals
from irscan.machine.values import BY_WAVE, FUNCTIONS, Choice, Term, Value

# A term that is computed in more steps counts as an input itself. Sizes are a shift or two from their tests.
_MAX_HEIGHT = 6
# The latest conditions on the same inputs that must hold together; the time for a branch grows with them.
_MAX_RELATED = 8
_SAMPLES = 512
_OF_WORDS = frozenset(FUNCTIONS) - {"and64", "or64", "xor64", "low", "high", "pair", "equal64"}


class Examples:
    def __init__(self) -> None:
        chance = random.Random(0)
        self._typical = [*range(20), *((1 << bits) + step for bits in range(5, 14) for step in (-1, 0, 1)), WORD]
        self._typical += [chance.getrandbits(bits) for bits in range(4, 20) for _ in range(3)]
        self._shapes: dict[Term | Choice, tuple[int, frozenset[Term | Choice]]] = {}
        self._answers: dict[tuple[tuple[Term, Intervals], ...], bool] = {}

    def exist(self, facts: Facts, subject: Term) -> bool:
        """Whether inputs turn up that satisfy the fact on `subject` together with those that are related to it."""
        own = self._shape(subject)[1]
        sharing = [term for term in facts if not own.isdisjoint(self._shape(term)[1])][-_MAX_RELATED:]
        if len(sharing) <= 1 and subject.name != "either":
            return True
        inputs = own.union(*(self._shape(term)[1] for term in sharing))
        related = tuple((term, numbers) for term, numbers in facts.items() if term in inputs or term in sharing)
        if related not in self._answers:
            self._answers[related] = self._search(dict(related))
        return self._answers[related]

    def _shape(self, value: Term | Choice, depth: int = 0) -> tuple[int, frozenset[Term | Choice]]:
        """The number of steps in which the value is computed from its inputs, and these."""
        if value not in self._shapes:
            self._shapes[value] = 0, frozenset([value])
            is_known = isinstance(value, Choice) or value.name in _OF_WORDS
            if is_known and not value.flags & BY_WAVE and depth < _MAX_HEIGHT:
                parts = (value.test.subject, value.yes, value.no) if isinstance(value, Choice) else value.arguments
                below = [self._shape(each, depth + 1) for each in parts if isinstance(each, Term | Choice)]
                if (height := 1 + max(each[0] for each in below)) <= _MAX_HEIGHT:
                    self._shapes[value] = height, frozenset().union(*(each[1] for each in below))
        return self._shapes[value]

    def _search(self, facts: Facts) -> bool:
        edges = {edge + step & WORD for each in facts.values() for span in each for edge in span for step in (-1, 0, 1)}
        pool = np.array([*self._typical, *sorted(edges)], np.uint64)
        generator, columns = np.random.default_rng(0), {}
        for term in sorted({each for other in facts for each in self._shape(other)[1]}, key=lambda each: each.number):
            fitting = pool[_holds(pool, possible(term, facts))]
            columns[term] = generator.choice(fitting if fitting.size else pool, _SAMPLES)
        return bool(np.logical_and.reduce([_holds(_sample(term, columns), facts[term]) for term in facts]).any())


def _sample(value: Value, columns: dict[Term | Choice, Any]) -> Any:
    if isinstance(value, int):
        return np.full(1, value, np.uint64)
    assert isinstance(value, Term | Choice)
    if value in columns:
        return columns[value]
    if isinstance(value, Choice):
        holds = _holds(_sample(value.test.subject, columns), value.test.allowed)
        columns[value] = np.where(holds, _sample(value.yes, columns), _sample(value.no, columns))
    else:
        columns[value] = FUNCTIONS[value.name](*(_sample(each, columns) for each in value.arguments)).astype(np.uint64)
    return columns[value]


def _holds(samples: Any, numbers: Intervals) -> Any:
    inside = [(low <= samples) & (samples <= high) for low, high in numbers]
    return np.logical_or.reduce([np.zeros(samples.shape, bool), *inside])
