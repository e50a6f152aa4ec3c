"""Evaluates terms with each unknown standing for a huge number that is related to no other.

Sums and products are taken in 64 bits whatever their width, since addresses are assumed not to wrap. Any other
operation on an unknown scrambles its operands. So two values are equal here only if they are equal for all values of
the unknowns: `i + j * lda` tells threads apart just as it does for any sane `lda`, and no sample can make them meet.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from irscan.analysis.memory.footprint import per_thread
from irscan.analysis.memory.layouts import Integers
from irscan.execution.events import Access
from irscan.symbolic import arithmetic
from irscan.symbolic.arithmetic import MIXER, Concrete, compute, ones, picked, scrambled
from irscan.symbolic.model import Model, among
from irscan.symbolic.nodes import BEYOND, CROSS, DATA, VARYING, Guard, Number, Term, flags_of

_ADDRESS_BITS = 32


def _scrambled(*parts: Concrete) -> Concrete:
    return compute("mul", 64, scrambled(MIXER, *parts), MIXER)


class GenericValues:
    """The leaves in `pinned` have the given values. Those of late loop iterations are `late`, if that is given."""

    def __init__(self, threads: int, pinned: Mapping[Term, int], late: int | None = None) -> None:
        self.pinned = dict(pinned)
        self._threads = threads
        self._late = late
        self._in_any_round: GenericValues | None = None
        self._exact_values = dict(pinned)
        self._model = Model(threads, self._exact_values)
        self._values: dict[Term | Guard, Concrete] = {}
        self._is_exact: dict[Term | Guard, bool] = {}
        self._active: dict[tuple[Guard, bool], int] = {}

    def per_thread(self, number: Number) -> Integers:
        return per_thread(self._value(number, 64), self._threads)

    def difference(self, comparison: Term) -> Integers:
        """Between the two sides."""
        left, right = (self._value(side, comparison.bits) for side in comparison.args)
        return per_thread(compute("sub", 64, left, right), self._threads)

    def possible(self, guard: Guard, despite_data: bool = False) -> int:
        """The threads for which `guard` may hold; with `despite_data`, however the tests on data come out."""
        if guard.may == guard.must:
            return guard.may
        threads = self._active.get((guard, despite_data))
        if threads is None:
            taken = self._model.value(guard.atom) if self._is_decided(guard.atom) else None
            if isinstance(taken, bool):
                threads = self.possible(guard.high if taken else guard.low, despite_data)
            else:
                high, low = self.possible(guard.high, despite_data), self.possible(guard.low, despite_data)
                is_open_to_data = taken is None and despite_data and guard.atom.flags & DATA
                threads = high & low if is_open_to_data else among(taken, high, low)
            self._active[guard, despite_data] = threads
        return threads

    def _is_decided(self, test: Term) -> bool:
        """An equation picks some late round, which need not be the pinned one. But no rising counter is zero."""
        picks_round = test.op == "eq" and test.flags & BEYOND and (test.args[0].op, test.args[1]) != ("add", 0)
        return not picks_round and self.is_exact(test)

    def running(self, access: Access) -> int:
        """The threads that may make the access. The pinned late round counts only where it gives the address."""
        if self._late is None or flags_of(access.offset) & BEYOND or not access.guard.flags & BEYOND:
            return self.possible(access.guard)
        if self._in_any_round is None:
            self._in_any_round = GenericValues(self._threads, self.pinned)
        return self._in_any_round.possible(access.guard)

    def is_exact(self, node: Number | Guard) -> bool:
        """Whether the pinned leaves decide it."""
        if isinstance(node, int):
            return True
        known = self._is_exact.get(node)
        if known is None:
            if isinstance(node, Guard):
                known = node.is_known or all(self.is_exact(each) for each in (node.atom, node.high, node.low))
            elif node.op == "leaf":
                if self._late is not None and node.flags == BEYOND and not node.args:
                    self._exact_values[node] = self._late
                known = node in self._exact_values
            else:
                known = all(self.is_exact(each) for each in node.args)
            self._is_exact[node] = known
        return known

    def _value(self, node: Number | Guard, bits: int) -> Concrete:
        if isinstance(node, int):
            bits = min(bits, 64)
            return arithmetic.signed(node & ones(bits), bits) & ones(64)
        value = self._values.get(node)
        if value is None:
            value = self._values[node] = self._of_guard(node) if isinstance(node, Guard) else self._of_term(node)
        return value

    def _of_guard(self, guard: Guard) -> Concrete:
        if self.is_exact(guard):
            return _as_number(self._model.holds(guard))
        high, low = self._value(guard.high, 1), self._value(guard.low, 1)
        if self.is_exact(guard.atom):
            return picked(self._model.value(guard.atom), high, low)
        return _unless_equal(high, low, self._value(guard.atom, 1))

    def _of_term(self, term: Term) -> Concrete:
        op, bits = term.op, term.bits
        if self.is_exact(term):
            return arithmetic.convert("sext", min(bits, 64), 64, self._model.value(term))
        if op == "select":
            condition, then, otherwise = term.args[0], self._value(term.args[1], bits), self._value(term.args[2], bits)
            if self.is_exact(condition):
                return picked(self._model.holds(condition), then, otherwise)
            return _unless_equal(then, otherwise, self._value(condition, 1))
        operands = [self._value(each, 64 if op == "leaf" else bits) for each in term.args]
        if op == "leaf":
            if term.flags & VARYING and (term.flags & CROSS or not term.args):
                operands.append(np.arange(self._threads, dtype=np.uint64))
            return _scrambled(term.lanes, *operands)
        if op in ("zext", "sext") or (op == "trunc" and bits >= _ADDRESS_BITS):
            return operands[0]
        if op in ("add", "sub", "mul") or (op == "shl" and self.is_exact(term.args[1])):
            return compute(op, 64, operands[0], operands[1])
        return _scrambled(int.from_bytes(op.encode()[:8]), bits, *operands)


def _as_number(truth: Any) -> Concrete:
    number: Concrete = int(truth) if isinstance(truth, bool) else truth.astype(np.uint64)
    return number


def _unless_equal(then: Concrete, otherwise: Concrete, condition: Concrete) -> Concrete:
    """A choice on an unknown condition, which does not matter to the threads for which both sides agree."""
    return picked(then == otherwise, then, _scrambled(condition, then, otherwise))
