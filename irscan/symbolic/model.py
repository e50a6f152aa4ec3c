"""Evaluates terms and guards for one choice of a kernel's inputs."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from irscan.symbolic import arithmetic
from irscan.symbolic.arithmetic import Concrete, compute, ones
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, FloatConstant, Guard, Number, Term, flags_of
from irscan.symbolic.rounds import RoundValue

COMPARISONS = ("eq", "ult", "slt")
_MIXER = 0x9E3779B97F4A7C15


def is_input(term: Term) -> bool:
    """Whether a witness may give this term any value: an argument, a block index or a uniform global load."""
    is_shared = not term.flags & (VARYING | DATA | BEYOND)
    return term.op == "leaf" and is_shared and not isinstance(term.identity, FloatConstant)


def inputs_of(*roots: Number | Guard) -> list[Term]:
    """The inputs that the values depend on."""
    return [term for term in terms_in(roots) if is_input(term)]


def mask_inputs(*roots: Number | Guard) -> set[Term]:
    """The inputs behind masks such as `tid & (n - 1)` and `tid ^ stride`, which only powers of two suit."""
    masked = [term for term in terms_in(roots) if term.op in ("and", "xor") and term.flags & VARYING]
    return set(inputs_of(*(mask for term in masked for mask in term.args if not flags_of(mask) & VARYING)))


def terms_in(roots: Iterable[Number | Guard], is_end: Callable[[Term], bool] = is_input) -> list[Term]:
    """Every term that the values are built from, down to the inputs or to other ends."""
    found, seen, pending = [], set(), list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, int) or node in seen:
            continue
        seen.add(node)
        if isinstance(node, Guard):
            pending += () if node.is_known else (node.atom, node.high, node.low)
        else:
            found.append(node)
            pending += () if is_end(node) else node.args
    return found


class Model:
    """Values for one thread, or for all of them at once when `thread` is None.

    An input that `inputs` leaves out is `default`, but a block index is 0 and a block count at least 1; with no
    default, it is noise. So are memory and other unknown functions, which depend on their arguments alone: equal
    addresses hold equal values. A summary round is the first of those that it stands for.
    """

    def __init__(
        self,
        threads: int,
        inputs: Mapping[Term, int],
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
        self._decided: dict[Term, bool] = {}

    def value(self, number: Number) -> Any:
        """An int, or an array with one per thread. A comparison gives truth values."""
        if isinstance(number, int):
            return number
        if number not in self._values:
            self._values[number] = self._evaluate(number)
        return self._values[number]

    def _evaluate(self, term: Term) -> Any:
        if term.op == "lanes":
            return term.lanes if self._thread is None else int(term.lanes[self._thread])
        if term.op == "leaf":
            return self._leaf(term)
        if term.op == "select":
            condition, then, otherwise = term.args
            taken = self.holds(condition)
            if isinstance(taken, bool):
                return self.value(then if taken else otherwise)
            arms = [self.value(arm) & ones(64) for arm in (then, otherwise)]
            return np.where(taken, *map(np.uint64, arms))
        if len(term.args) == 1:
            return arithmetic.convert(term.op, term.args[0].bits, term.bits, self.value(term.args[0]))
        a, b = self.value(term.args[0]), self.value(term.args[1])
        return (arithmetic.holds if term.op in COMPARISONS else compute)(term.op, min(term.bits, 64), a, b)

    def _leaf(self, term: Term) -> Concrete:
        bits = min(term.bits, 64)
        if term in self._inputs:
            return self._inputs[term] & ones(bits)
        if isinstance(term.identity, RoundValue) and self._default is not None:
            first: Concrete = self.value(term.identity.first)
            return first
        if is_input(term) and self._default is not None:
            least = int(term.is_block_count)
            return 0 if term.is_block_index else max(self._default & ones(bits), least)
        ingredients = [self.holds(arg) if isinstance(arg, Guard) else self.value(arg) for arg in term.args]
        if term.flags & VARYING and not term.is_function:
            ingredients.append(np.arange(self._threads) if self._thread is None else self._thread)
        noise: Concrete = (term.lanes + 1 + (self._seed << 32)) * _MIXER & ones(64)
        for ingredient in ingredients:
            plain = ingredient & ones(64) if isinstance(ingredient, int) else ingredient.astype(np.uint64)
            noise = compute("mul", 64, compute("xor", 64, noise, plain), _MIXER)
            noise = compute("xor", 64, noise, compute("lshr", 64, noise, 29))
        return compute("and", 64, noise, ones(bits))

    def holds(self, guard: Guard) -> Any:
        """A bool, or an array with one per thread."""
        if guard not in self._values:
            self._values[guard] = self._decide(guard)
        return self._values[guard]

    def _decide(self, guard: Guard) -> Any:
        if guard.is_known:
            if self._thread is None and guard.flags & VARYING:
                return arithmetic.from_bitset(guard.may, self._threads)
            return bool(guard.may >> (self._thread or 0) & 1)
        taken = self.value(guard.atom)
        if isinstance(taken, bool):
            return self.holds(guard.high if taken else guard.low)
        return np.where(taken, self.holds(guard.high), self.holds(guard.low))

    def possible(self, guard: Guard) -> int:
        """Like `active`, but a test counts only if `inputs` decides it, and not where it needs a default."""
        if guard.may == guard.must:
            return guard.may
        key: Any = (guard, guard)
        if key not in self._values:
            high, low = self.possible(guard.high), self.possible(guard.low)
            if guard.atom not in self._decided:
                leaves = [each for each in terms_in([guard.atom], self._inputs.__contains__) if each.op == "leaf"]
                self._decided[guard.atom] = all(each in self._inputs or each.is_block_index for each in leaves)
            if self._decided[guard.atom]:
                chosen = arithmetic.to_bitset(np.resize(self.value(guard.atom), self._threads))
                high, low = high & chosen, low & ~chosen
            self._values[key] = high | low
        threads: int = self._values[key]
        return threads

    def active(self, guard: Guard) -> int:
        """The threads for which `guard` holds, one bit each. What depends on data is taken to be possible."""
        if guard.may == guard.must:
            return guard.may
        key: Any = (guard,)
        if key not in self._values:
            if guard.atom.flags & (DATA | BEYOND):
                self._values[key] = self.active(guard.high) | self.active(guard.low)
            elif isinstance(taken := self.value(guard.atom), bool):
                self._values[key] = self.active(guard.high if taken else guard.low)
            else:
                chosen = arithmetic.to_bitset(taken)
                self._values[key] = self.active(guard.high) & chosen | self.active(guard.low) & ~chosen
        threads: int = self._values[key]
        return threads


class NotDecided(Exception):
    """A value depends on something that the model does not know."""


class CautiousModel(Model):
    """A model of one thread that believes only what the inputs decide."""

    def _leaf(self, term: Term) -> Concrete:
        if not is_input(term):
            raise NotDecided
        return super()._leaf(term)

    def _decide(self, guard: Guard) -> Any:
        if guard.is_known:
            return super()._decide(guard)
        try:
            taken = self.value(guard.atom)
        except NotDecided:
            if self.holds(guard.high) != self.holds(guard.low):
                raise
            taken = True
        return self.holds(guard.high if taken else guard.low)

    def surely_holds(self, guard: Guard) -> bool:
        try:
            return bool(self.holds(guard))
        except NotDecided:
            return False
