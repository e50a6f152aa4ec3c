"""Rebuilds terms and guards with some of their unknowns replaced."""

from collections.abc import Callable, Mapping

from irscan.symbolic.nodes import Guard, Number, Term
from irscan.symbolic.terms import Terms


class Substitution:
    """`replacement` gets each leaf, with its arguments already rebuilt, and returns that leaf or what stands for it."""

    def __init__(
        self, terms: Terms, replacement: Callable[[Term], Number], known: Mapping[Term, int] | None = None
    ) -> None:
        self._terms = terms
        self._replacement = replacement
        self._numbers: dict[Term, Number] = dict(known or {})
        self._guards: dict[Guard, Guard] = {}

    @classmethod
    def of_values(cls, terms: Terms, values: Mapping[Term, int]) -> "Substitution":
        return cls(terms, lambda leaf: values.get(leaf, leaf), values)

    def number(self, value: Number) -> Number:
        if isinstance(value, int) or value.op == "lanes":
            return value
        if value not in self._numbers:
            self._numbers[value] = self._rebuild(value)
        return self._numbers[value]

    def _rebuild(self, term: Term) -> Number:
        terms = self._terms
        args = tuple(self.guard(each) if isinstance(each, Guard) else self.number(each) for each in term.args)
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
        if guard.is_known:
            return guard
        if guard not in self._guards:
            self._guards[guard] = self._rebuild_guard(guard)
        return self._guards[guard]

    def test(self, comparison: Term) -> Guard:
        return self.guard(self._terms.guards.literal(comparison))

    def _rebuild_guard(self, guard: Guard) -> Guard:
        atom, guards = guard.atom, self._terms.guards
        left, right = map(self.number, atom.args)
        is_same = (left, right) == atom.args
        test = guards.literal(atom) if is_same else self._terms.compare(atom.op, atom.bits, left, right)
        if test is guards.true or test is guards.false:
            return self.guard(guard.high if test is guards.true else guard.low)
        high, low = self.guard(guard.high), self.guard(guard.low)
        return guard if is_same and high is guard.high and low is guard.low else guards.choose(test, high, low)
