"""Rebuilds terms and guards with some of their unknowns replaced."""

import sys
from collections.abc import Mapping

from irscan.symbolic.nodes import Guard, Number, Term
from irscan.symbolic.terms import Terms


class Substitution:
    """A subclass says what becomes of each leaf.

    Those that lack any of `flags`, or whose serial number is below `oldest`, stay. What is made of them alone is not
    even looked at.
    """

    def __init__(self, terms: Terms, flags: int = 0, oldest: int = 0) -> None:
        self._terms = terms
        self._flags = flags
        self._oldest = oldest
        self._numbers: dict[Term, Number] = {}
        self._guards: dict[Guard, Guard] = {}

    def _replacement(self, leaf: Term) -> Number:
        """The leaf, whose arguments are already rebuilt, or what stands for it."""
        raise NotImplementedError

    def number(self, value: Number) -> Number:
        if isinstance(value, int) or not self._may_change(value.flags, value.serial) or value.op == "lanes":
            return value
        rebuilt = self._numbers.get(value)
        if rebuilt is None:
            rebuilt = self._numbers[value] = self._rebuild(value)
        return rebuilt

    def _may_change(self, flags: int, serial: int) -> bool:
        return serial >= self._oldest and flags & self._flags == self._flags

    def _rebuild(self, term: Term) -> Number:
        terms = self._terms
        args = tuple([self.guard(each) if isinstance(each, Guard) else self.number(each) for each in term.args])
        if term.op == "leaf":
            return self._replacement(term if args == term.args else terms.variant(term, args=args))
        if args == term.args:
            return term
        if isinstance(args[0], Guard):
            return terms.select(args[0], term.bits, self.number(term.args[1]), self.number(term.args[2]))
        if len(args) == 1:
            return terms.cast(term.op, term.args[0].bits, term.bits, args[0])
        return terms.binary(term.op, term.bits, args[0], self.number(term.args[1]))

    def guard(self, guard: Guard) -> Guard:
        if not self._may_change(guard.flags, guard.rank):
            return guard
        rebuilt = self._guards.get(guard)
        if rebuilt is None:
            rebuilt = self._guards[guard] = self._rebuild_guard(guard)
        return rebuilt

    def test(self, comparison: Term) -> Guard:
        return self.guard(self._terms.guards.literal(comparison))

    def _rebuild_guard(self, guard: Guard) -> Guard:
        atom, guards = guard.atom, self._terms.guards
        left, right = self.number(atom.args[0]), self.number(atom.args[1])
        if (left, right) == atom.args:
            high, low = self.guard(guard.high), self.guard(guard.low)
            return guard if high is guard.high and low is guard.low else guards.choose(guards.literal(atom), high, low)
        test = self._terms.compare(atom.op, atom.bits, left, right)
        if test is guards.true or test is guards.false:
            return self.guard(guard.high if test is guards.true else guard.low)
        return guards.choose(test, self.guard(guard.high), self.guard(guard.low))


class Fixing(Substitution):
    """Gives some leaves known values."""

    def __init__(self, terms: Terms, values: Mapping[Term, int]) -> None:
        super().__init__(terms, oldest=min([term.serial for term in values], default=sys.maxsize))
        self._values = values
        self._numbers.update(values)

    def _replacement(self, leaf: Term) -> Number:
        return self._values.get(leaf, leaf)
