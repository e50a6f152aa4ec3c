"""The unknowns of a summary round: the one iteration of a loop that stands for all those not run one by one."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from irscan.symbolic.nodes import BEYOND, Guard, Number, Term
from irscan.symbolic.substitution import Substitution
from irscan.symbolic.terms import Terms


@dataclass(eq=False)
class RoundValue:
    """The identity of an unknown that is `first` in the first of the rounds."""

    rounds: "LaterRounds"
    first: Number
    is_count: bool = False


class Renamed(NamedTuple):
    """The identity of what a leaf is in another round."""

    identity: Hashable
    copy: Hashable


class ChosenRound(NamedTuple):
    """The identity of the input by which a witness picks one of the rounds."""

    rounds: "LaterRounds"


class LaterRounds:
    """The iterations that one summary round stands for. `count` says how many of them came before it."""

    def __init__(self, terms: Terms, start: int) -> None:
        self._terms = terms
        self.times = range(start, start)
        """The clock while it ran. Leaves that arise then may have other values in each round."""
        self.count = terms.leaf(RoundValue(self, 0, is_count=True), 32, BEYOND, born=start)
        self.going_on = terms.guards.false
        """When another round follows."""
        self._any_other: Substitution | None = None

    def release(self) -> None:
        self.going_on, self._any_other = self._terms.guards.false, None

    def variable(self, bits: int, flags: int, first: Number) -> Term:
        """A loop variable of which only the first value is known."""
        return self._terms.leaf(RoundValue(self, first), bits, flags | BEYOND, born=self.times.start)

    def other_count(self) -> Term:
        return self._terms.variant(self.count, Renamed(self.count.identity, object()))

    def another_round(self, count: Number) -> Substitution:
        """Turns the values of the summary round into those of the round that has `count` before it."""
        return _AnotherRound(self._terms, self, count)

    def any_other_round(self) -> Substitution:
        """The same for a round of which nothing is known. All who compare two rounds can take the same second one."""
        if self._any_other is None:
            self._any_other = self.another_round(self.other_count())
        return self._any_other

    def for_each_thread(self) -> Substitution:
        """Turns them into those of the round in which each thread leaves, where threads leave at different times."""
        return _RoundOfEachThread(self._terms, self)


class _AnotherRound(Substitution):
    def __init__(self, terms: Terms, rounds: LaterRounds, count: Number) -> None:
        super().__init__(terms, oldest=rounds.count.serial)
        self._rounds = rounds
        self._count = count
        self._copy = object()

    def _replacement(self, leaf: Term) -> Number:
        if leaf is self._rounds.count:
            return self._count
        is_own = leaf.born in self._rounds.times
        return self._terms.variant(leaf, Renamed(leaf.identity, self._copy)) if is_own else leaf


class _RoundOfEachThread(Substitution):
    def __init__(self, terms: Terms, rounds: LaterRounds) -> None:
        super().__init__(terms, oldest=rounds.count.serial)
        self._rounds = rounds

    def _replacement(self, leaf: Term) -> Number:
        return self._terms.variant(leaf, is_varying=True) if leaf.born in self._rounds.times else leaf


def is_round_count(term: Term) -> bool:
    identity = term.identity
    while isinstance(identity, Renamed):
        identity = identity.identity
    return isinstance(identity, ChosenRound) or (isinstance(identity, RoundValue) and identity.is_count)


class ExactRounds(Substitution):
    """Picks one real round for each summary, so that what holds of the result holds of a run.

    That is the first round, and the loop must end in it unless it is among `unfinished`. Of the loops in `free`, a
    witness picks the round; those before it must then be shown to go on.
    """

    def __init__(
        self, terms: Terms, unfinished: Collection[LaterRounds] = (), free: Collection[LaterRounds] = ()
    ) -> None:
        super().__init__(terms, BEYOND)
        self._unfinished = unfinished
        self._free = free
        self._met: list[LaterRounds] = []

    def _replacement(self, leaf: Term) -> Number:
        identity = leaf.identity
        if isinstance(identity, Renamed) and isinstance(value := identity.identity, RoundValue):
            # Only the round just before is sure to have no further barrier after it.
            if value.is_count and value.rounds in self._free:
                return self._terms.binary("sub", 32, self.chosen(value.rounds), 1)
            return leaf
        if not isinstance(identity, RoundValue):
            return leaf
        if identity.rounds in self._free:
            return self.chosen(identity.rounds) if identity.is_count else leaf
        if identity.rounds not in self._met:
            self._met.append(identity.rounds)
        return self.number(identity.first)

    def chosen(self, rounds: LaterRounds) -> Term:
        return self._terms.leaf(ChosenRound(rounds), 32)

    def ending(self) -> Guard:
        """That the loops met so far end in the rounds picked."""
        guards = self._terms.guards
        result = guards.true
        # The list grows while the loops' own tests are rebuilt.
        for rounds in self._met:
            if rounds not in self._unfinished:
                result = guards.without(result, self.guard(rounds.going_on))
        return result
