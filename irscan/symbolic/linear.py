"""Splits an address into a known part per thread and multiples of unknowns, assuming that nothing wraps."""

from irscan.symbolic.arithmetic import lowest, ones, signed
from irscan.symbolic.nodes import Number, Term
from irscan.symbolic.terms import Terms, concrete


class Linear:
    """`known + sum(factor * unknown)`, where `known` is 64 bits wide."""

    __slots__ = ("factors", "known")

    def __init__(self, known: Number, factors: dict[Term, int]) -> None:
        self.known = known
        self.factors = factors

    @property
    def flags(self) -> int:
        flags = 0
        for unknown in self.factors:
            flags |= unknown.flags
        return flags


def combine(a: dict[Term, int], b: dict[Term, int], sign: int) -> dict[Term, int]:
    """The factors of `a + sign * b`."""
    total = a.copy()
    for unknown, factor in b.items():
        total[unknown] = total.get(unknown, 0) + sign * factor
        if not total[unknown]:
            del total[unknown]
    return total


class Linearizer:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._known: dict[Term, Linear] = {}

    def __call__(self, value: Number, bits: int = 64) -> Linear:
        if isinstance(value, int) or value.op == "lanes":
            return Linear(self._terms.cast("sext", bits, 64, value), {})
        linear = self._known.get(value)
        if linear is None:
            linear = self._known[value] = self._split(value) or Linear(0, {value: 1})
        return linear

    def _split(self, term: Term) -> Linear | None:
        bits = term.bits
        # Narrow numbers wrap on purpose, as the index of a ring of 256 slots does.
        if bits < 32 or (term.op in ("zext", "sext") and term.args[0].bits < 32):
            return None
        if term.op in ("zext", "sext", "trunc"):
            return self(term.args[0], term.args[0].bits)
        if term.op in ("add", "sub", "or"):
            a, b = self(term.args[0], bits), self(term.args[1], bits)
            if term.op == "or" and not (_fits_below(a, b) or _fits_below(b, a)):
                return None
            known = self._terms.binary("sub" if term.op == "sub" else "add", 64, a.known, b.known)
            return Linear(known, combine(a.factors, b.factors, -1 if term.op == "sub" else 1))
        if term.op in ("mul", "shl") and isinstance(amount := term.args[1], int):
            scale = signed(amount, bits) if term.op == "mul" else 1 << min(amount, 63)
            a = self(term.args[0], bits)
            return Linear(self._terms.binary("mul", 64, a.known, scale & ones(64)), combine({}, a.factors, scale))
        return None


def _fits_below(low: Linear, high: Linear) -> bool:
    """Whether `low` only has bits that are zero in `high`, which makes their `or` a sum."""
    if low.factors or not isinstance(high.known, int):
        return False
    values = concrete(low.known)
    largest = values if isinstance(values, int) else int(values.max())
    return all(part == 0 or largest >> lowest(abs(part)) == 0 for part in (high.known, *high.factors.values()))
