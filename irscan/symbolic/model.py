"""Evaluates terms and guards for one choice of a kernel's inputs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, Self

import numpy as np

from irscan.core.closure import reachable
from irscan.symbolic import arithmetic
from irscan.symbolic.arithmetic import MIXER, Concrete, compute, ones, scrambled
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Number, Term, flags_of, is_input
from irscan.symbolic.rounds import RoundValue
from irscan.symbolic.subterms import Subterms

COMPARISONS: Final = ("eq", "ult", "slt")


def inputs_of(*roots: Number | Guard) -> list[Term]:
    """The inputs that the values depend on."""
    return [term for term in terms_in(roots) if is_input(term)]


def mask_inputs(*roots: Number | Guard) -> set[Term]:
    """The inputs behind masks such as `tid & (n - 1)` and `tid ^ stride`, which only powers of two suit."""
    return inputs_of_masks([term for term in terms_in(roots) if is_masking(term)])


def is_masking(term: Term) -> bool:
    return term.op in ("and", "xor") and term.flags & VARYING != 0


def inputs_of_masks(masked: Iterable[Term]) -> set[Term]:
    return set(inputs_of(*(mask for term in masked for mask in term.args if not flags_of(mask) & VARYING)))


def terms_in(roots: Iterable[Number | Guard], is_end: Callable[[Term], bool] = is_input) -> list[Term]:
    """Every term that the values are built from, down to the inputs or to other ends, all of which are leaves."""
    found: list[Term] = []
    seen: set[Term | Guard] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, Term):
            if node not in seen:
                seen.add(node)
                found.append(node)
                if node.op != "leaf" or (node.args and not is_end(node)):
                    pending.extend(node.args)
        elif isinstance(node, Guard) and not node.is_known and node not in seen:
            seen.add(node)
            pending.append(node.atom)
            pending.append(node.high)
            pending.append(node.low)
    return found


class Dependents:
    """For each input, the terms and guards under some roots that are computed from it."""

    def __init__(self, roots: Iterable[Term | Guard]) -> None:
        self._users: dict[Term | Guard, list[Term | Guard]] = {}
        self._known: dict[Term, set[Term | Guard]] = {}
        for node in reachable(roots, _parts):
            for part in _parts(node):
                self._users.setdefault(part, []).append(node)

    def of(self, changed: Term) -> set[Term | Guard]:
        if changed not in self._known:
            self._known[changed] = reachable([changed], lambda node: self._users.get(node, []))
        return self._known[changed]


def _parts(node: Term | Guard) -> list[Term | Guard]:
    if isinstance(node, Guard):
        return [] if node.is_known else [node.atom, node.high, node.low]
    return [] if is_input(node) else [each for each in node.args if not isinstance(each, int)]


class Model:
    """Values for one thread, or for all of them at once when `thread` is None.

    An input that `inputs` leaves out is `default`, but a block index is 0 and a block count at least 1; with no
    default, it is noise. So are memory and other unknown functions, which depend on their arguments alone: equal
    addresses hold equal values. A summary round is the first of those that it stands for.
    """

    def __init__(
        self,
        threads: int,
        inputs: Mapping[Term, Concrete],
        thread: int | None = None,
        default: int | None = 0,
        seed: int = 0,
    ) -> None:
        self._threads = threads
        self._inputs = inputs
        self._thread = thread
        self._default = default
        self._seed = seed
        self._values: dict[Term | Guard, Any] = {}
        self._possible: dict[Guard, int] = {}
        self._active: dict[Guard, int] = {}

    def varied(self, term: Term, value: int, dependents: Dependents) -> Self:
        """The model with another value for one input. `dependents` must cover all that this one has been asked."""
        model = type(self)(self._threads, {**self._inputs, term: value}, self._thread, self._default, self._seed)
        stale = dependents.of(term)
        model._values = {node: known for node, known in self._values.items() if node not in stale}
        return model

    def value(self, number: Number) -> Any:
        """An int, or an array with one per thread. A comparison gives truth values."""
        if isinstance(number, int):
            return number
        value = self._values.get(number)
        if value is None:
            value = self._values[number] = self._evaluate(number)
        return value

    def _evaluate(self, term: Term) -> Any:
        op, args = term.op, term.args
        if op == "leaf":
            return self._leaf(term)
        if op == "lanes":
            return term.lanes if self._thread is None else int(term.lanes[self._thread])
        if len(args) == 1:
            return arithmetic.convert(op, args[0].bits, term.bits, self.value(args[0]))
        if len(args) == 2:
            a, b, bits = self.value(args[0]), self.value(args[1]), term.bits if term.bits < 64 else 64
            return arithmetic.holds(op, bits, a, b) if op in COMPARISONS else compute(op, bits, a, b)
        condition, then, otherwise = args
        taken = self.holds(condition)
        if isinstance(taken, bool):
            return self.value(then if taken else otherwise)
        return arithmetic.picked(taken, self.value(then) & ones(64), self.value(otherwise) & ones(64))

    def _leaf(self, term: Term) -> Any:
        bits = min(term.bits, 64)
        if term in self._inputs:
            return self._inputs[term] & ones(bits)
        if isinstance(term.identity, RoundValue) and self._default is not None:
            return self.value(term.identity.first)
        if is_input(term) and self._default is not None:
            least = int(term.is_block_count)
            return 0 if term.is_block_index else max(self._default & ones(bits), least)
        ingredients = [self.holds(arg) if isinstance(arg, Guard) else self.value(arg) for arg in term.args]
        if term.flags & VARYING and not term.is_function:
            ingredients.append(np.arange(self._threads) if self._thread is None else self._thread)
        parts = [each & ones(64) if isinstance(each, int) else each.astype(np.uint64) for each in ingredients]
        noise = scrambled((term.lanes + 1 + (self._seed << 32)) * MIXER & ones(64), *parts)
        return compute("and", 64, noise, ones(bits))

    def holds(self, guard: Guard) -> Any:
        """A bool, or an array with one per thread."""
        truth = self._values.get(guard)
        if truth is None:
            truth = self._values[guard] = self._decide(guard)
        return truth

    def _decide(self, guard: Guard) -> Any:
        if guard.is_known:
            if self._thread is None and guard.flags & VARYING:
                return arithmetic.from_bitset(guard.may, self._threads)
            return bool(guard.may >> (self._thread or 0) & 1)
        taken = self.value(guard.atom)
        if isinstance(taken, bool):
            return self.holds(guard.high if taken else guard.low)
        return np.where(taken, self.holds(guard.high), self.holds(guard.low))

    def possible(self, guard: Guard, unknowns: Subterms, given: int) -> int:
        """Like `active`, but a test counts only if all its `unknowns` are in the bitset `given`."""
        if guard.may == guard.must:
            return guard.may
        threads = self._possible.get(guard)
        if threads is None:
            taken = None if unknowns.bitset(guard.atom) & ~given else self.value(guard.atom)
            if isinstance(taken, bool):
                threads = self.possible(guard.high if taken else guard.low, unknowns, given)
            else:
                high, low = self.possible(guard.high, unknowns, given), self.possible(guard.low, unknowns, given)
                threads = among(taken, high, low)
            self._possible[guard] = threads
        return threads

    def active(self, guard: Guard) -> int:
        """The threads for which `guard` holds, one bit each. What depends on data is taken to be possible."""
        if guard.may == guard.must:
            return guard.may
        threads = self._active.get(guard)
        if threads is None:
            taken = None if guard.atom.flags & (DATA | BEYOND) else self.value(guard.atom)
            if isinstance(taken, bool):
                threads = self.active(guard.high if taken else guard.low)
            else:
                threads = among(taken, self.active(guard.high), self.active(guard.low))
            self._active[guard] = threads
        return threads


def among(taken: Any, high: int, low: int) -> int:
    """The threads of `high` for which a test is `taken` and the others of `low`; with None for the test, all."""
    if taken is None:
        return high | low
    chosen = arithmetic.to_bitset(taken)
    return high & chosen | low & ~chosen


class NotDecided(Exception):
    """A value depends on something that the model does not know."""


class CautiousModel(Model):
    """A model of one thread that believes only what the inputs decide. An input may be an array of values to try."""

    def _leaf(self, term: Term) -> Any:
        if not is_input(term):
            raise NotDecided
        return super()._leaf(term)

    def _decide(self, guard: Guard) -> Any:
        if guard.is_known:
            return super()._decide(guard)
        try:
            taken = self.value(guard.atom)
        except NotDecided:
            if _is_ever(self.holds(guard.high) != self.holds(guard.low)):
                raise
            taken = True
        if isinstance(taken, bool) or taken.all() or not taken.any():
            return self.holds(guard.high if _is_ever(taken) else guard.low)
        return np.where(taken, self.holds(guard.high), self.holds(guard.low))

    def surely_holds(self, guard: Guard) -> bool:
        try:
            return bool(np.all(self.holds(guard)))
        except NotDecided:
            return False


def _is_ever(truth: Any) -> bool:
    return truth if isinstance(truth, bool) else bool(truth.any())
