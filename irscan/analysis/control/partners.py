"""Tells, for all threads at once, whether a thread can pass one guard while its partner passes another.

It knows only that `x + 3 < 0` implies `x + 2 < 0`, for any sum `x` of unknowns, and takes nothing to wrap around.
That is what guards on the tail of the data need, and much cheaper than a search for each pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import per_thread
from irscan.analysis.memory.layouts import Integers
from irscan.symbolic.arithmetic import Flags, from_bitset, to_bitset
from irscan.symbolic.linear import combine
from irscan.symbolic.nodes import VARYING, Guard, Term
from irscan.symbolic.terms import concrete

# Nodes of the two guards that are visited; the number of paths can be exponential.
_MAX_STEPS = 400
_FAR = 1 << 62

_Sum = frozenset[tuple[Term, int]]


@dataclass(frozen=True)
class _Test:
    """Compares `sign * sum + distance` with 0."""

    sum: _Sum
    sign: int
    distance: Integers


@dataclass(frozen=True)
class _Path:
    threads: Flags
    bounds: dict[_Sum, tuple[Integers, Integers]] = field(default_factory=dict)
    outcomes: dict[Term, bool] = field(default_factory=dict)


class Partners:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._count = facts.launch.threads
        self._tests: dict[Term, _Test | None] = {}
        self._steps = 0

    def together(self, own: Guard, theirs: Guard, partners: Integers) -> int:
        """The threads for which this may be so. `partners` has one for each thread, or -1."""
        self._steps = 0
        sides = [(own, np.arange(self._count)), (theirs, partners)]
        return to_bitset(self._follow(sides, _Path(from_bitset(own.may, self._count) & (partners >= 0))))

    def _follow(self, sides: Sequence[tuple[Guard, Integers]], path: _Path) -> Flags:
        if not sides:
            return path.threads
        guard, lanes = sides[0]
        threads: Flags = path.threads & from_bitset(guard.may, self._count)[lanes]
        self._steps += 1
        if self._steps > _MAX_STEPS or not threads.any():
            return threads
        if guard.is_known:
            return self._follow(sides[1:], _Path(threads, path.bounds, path.outcomes))
        found = np.zeros(self._count, np.bool_)
        for outcome, rest in ((True, guard.high), (False, guard.low)):
            if rest.may and path.outcomes.get(guard.atom, outcome) == outcome:
                taken = self._taking(_Path(threads & ~found, path.bounds, path.outcomes), guard.atom, outcome, lanes)
                found |= self._follow([(rest, lanes), *sides[1:]], taken)
        return found

    def _taking(self, path: _Path, comparison: Term, outcome: bool, lanes: Integers) -> _Path:
        outcomes = path.outcomes if comparison.flags & VARYING else path.outcomes | {comparison: outcome}
        test = self._test(comparison)
        if test is None or (comparison.op == "eq" and not outcome):
            return _Path(path.threads, path.bounds, outcomes)
        edge, far = -test.distance[lanes], np.full(self._count, _FAR)
        if comparison.op == "eq":
            least, most = edge, edge
        else:
            least, most = (-far, edge - 1) if outcome else (edge, far)
        if test.sign < 0:
            least, most = -most, -least
        low, high = path.bounds.get(test.sum, (-far, far))
        low, high = np.maximum(low, least), np.minimum(high, most)
        return _Path(path.threads & (low <= high), path.bounds | {test.sum: (low, high)}, outcomes)

    def _test(self, comparison: Term) -> _Test | None:
        if comparison not in self._tests:
            self._tests[comparison] = self._linear_test(comparison) if comparison.bits in (32, 64) else None
        return self._tests[comparison]

    def _linear_test(self, comparison: Term) -> _Test | None:
        left, right = (self._facts.footprints.linear(side, comparison.bits) for side in comparison.args)
        factors = combine(left.factors, right.factors, -1)
        if not factors or any(term.flags & VARYING for term in factors):
            return None
        ours, theirs = (per_thread(concrete(side.known), self._count) for side in (left, right))
        # `t - 1u < n` is meant to wrap around for thread 0.
        if comparison.op == "ult" and any(each.min() < 0 and each.min() != each.max() for each in (ours, theirs)):
            return None
        sign = 1 if factors[min(factors, key=lambda term: term.serial)] > 0 else -1
        return _Test(frozenset((term, sign * factor) for term, factor in factors.items()), sign, ours - theirs)
