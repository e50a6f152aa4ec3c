"""Writes terms and guards as SMT-LIB text over bit vectors, for threads that the solver picks."""

from functools import lru_cache
from typing import Any

import numpy as np

from irscan.symbolic.arithmetic import Lanes, from_bitset, ones, signed
from irscan.symbolic.nodes import VARYING, Guard, Number, Term, is_input
from irscan.symbolic.ranges import value_range
from irscan.symbolic.rounds import RoundValue, is_round_count

# A longer script costs more to write and to read than its answer is worth.
_MAX_DEFINITIONS = 2_500
# Unknown functions nested deeper than this, as in a long float formula, are not told that equal operands agree.
_MAX_FUNCTION_DEPTH = 3
# What a loop adds to a counter stays below this, which stands for the assumption that counters do not wrap.
_MAX_COUNTER = (1 << 31) - (1 << 24)
# Parts of tables whose formula is kept. Each question names the same few, of some kilobytes each.
_MAX_TABLES_KEPT = 1024
_PLAIN = {op: "bv" + op for op in ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr")}
_DIVISIONS = {op: "bv" + op for op in ("udiv", "sdiv", "urem", "srem")}
_COMPARISONS = {"eq": "=", "ult": "bvult", "slt": "bvslt"}
_EXTREMES = {"umin": "bvult", "umax": "bvugt", "smin": "bvslt", "smax": "bvsgt"}


class TooLarge(Exception):
    pass


def constant(value: int, bits: int) -> str:
    return f"(_ bv{value & ones(bits)} {bits})"


def multiple(text: str, factor: int, bits: int) -> str:
    """Z3 builds a whole multiplier even for a power of two, which can take most of its time."""
    factor &= ones(bits)
    if factor.bit_count() != 1:
        return f"(bvmul {constant(factor, bits)} {text})"
    return f"(bvshl {text} {constant(factor.bit_length() - 1, bits)})"


def resized(text: str, source_bits: int, bits: int, extension: str = "zero_extend") -> str:
    if bits == source_bits:
        return text
    return (
        f"((_ extract {bits - 1} 0) {text})" if bits < source_bits else f"((_ {extension} {bits - source_bits}) {text})"
    )


def _width(term: Term) -> int:
    return term.bits or 1


class Script:
    """Names follow the order of writing alone, so equal questions about different kernels are equal texts.

    With `is_exact` False, products and quotients of unknowns that all threads share become unknowns themselves, which
    is far cheaper and still proves what is impossible. With `input_bits`, inputs are no wider than that.
    """

    def __init__(self, threads: int, is_exact: bool, input_bits: int | None = None) -> None:
        self.thread_bits = max((threads - 1).bit_length(), 1)
        self.lines: list[str] = []
        self.leaves: dict[tuple[Term, str], str] = {}
        """The name of each unknown, by the thread that it belongs to; "" for all."""
        self.atoms: dict[tuple[Term, str], str] = {}
        self.has_functions = False
        self._threads = threads
        self._is_exact = is_exact
        self._input_bits = input_bits
        self._names: dict[tuple[Any, str], str] = {}
        self._functions: dict[tuple[Any, ...], str] = {}
        self._depth = self._inside_leaves = 0

    def demand(self, text: str) -> None:
        self.lines.append(f"(assert {text})")

    def thread(self) -> str:
        """A new unknown thread of the block."""
        name = self._declare(self.thread_bits)
        self.demand(f"(bvule {name} {constant(self._threads - 1, self.thread_bits)})")
        return name

    def _new_name(self) -> str:
        if len(self.lines) > _MAX_DEFINITIONS:
            raise TooLarge
        return f"v{len(self.lines)}"

    def _declare(self, bits: int) -> str:
        self.lines.append(f"(declare-const {(name := self._new_name())} (_ BitVec {bits}))")
        return name

    def define(self, text: str, bits: int | None) -> str:
        """A name for an expression; a Boolean one if `bits` is None."""
        sort = "Bool" if bits is None else f"(_ BitVec {bits})"
        self.lines.append(f"(define-fun {(name := self._new_name())} () {sort} {text})")
        return name

    def holds(self, guard: Guard, thread: str) -> str:
        if guard.is_known and not guard.flags:
            return "true" if guard.may else "false"
        key = guard, thread if guard.flags & VARYING else ""
        if key not in self._names:
            if guard.is_known:
                members = from_bitset(guard.may, self._threads).astype(np.uint64)
                text = f"(= {self.table(members, 1, thread)} #b1)"
            else:
                test = self._atom(guard.atom, thread)
                text = f"(ite {test} {self.holds(guard.high, thread)} {self.holds(guard.low, thread)})"
            self._names[key] = self.define(text, None)
        return self._names[key]

    def _atom(self, atom: Term, thread: str) -> str:
        key = atom, thread if atom.flags & VARYING else ""
        if key not in self.atoms:
            bits = _width(atom)
            left, right = self.number(atom.args[0], bits, thread), self.number(atom.args[1], bits, thread)
            self.atoms[key] = self.define(f"({_COMPARISONS[atom.op]} {left} {right})", None)
        return self.atoms[key]

    def number(self, value: Number, bits: int, thread: str, extension: str = "zero_extend") -> str:
        if isinstance(value, int):
            return constant(value, bits)
        key = value, thread if value.flags & VARYING else ""
        name, width = self._names.get(key), _width(value)
        if name is None:
            name = self._names[key] = self.define(self._term(value, thread), width)
            if value.op == "leaf":
                self.leaves[key] = name
                self._bound(value, name, thread)
        return resized(name, width, bits, extension)

    def _term(self, term: Term, thread: str) -> str:
        op, bits = term.op, _width(term)
        if op == "lanes":
            return self.table(term.lanes, bits, thread)
        if op == "leaf":
            return self._leaf(term, thread)
        if op == "select":
            then, otherwise = (self.number(arm, bits, thread) for arm in term.args[1:])
            return f"(ite {self.holds(term.args[0], thread)} {then} {otherwise})"
        if op in ("zext", "sext", "trunc"):
            return self.number(term.args[0], bits, thread, "sign_extend" if op == "sext" else "zero_extend")
        is_costly = (op in ("mul", "umulh") or op in _DIVISIONS) and not isinstance(term.args[1], int)
        if is_costly and not self._is_exact and not term.flags & VARYING:
            return self._declare(bits)
        if is_costly and not self._is_exact and self._inside_leaves:
            return self._applied(op, bits, term.args, thread)
        a, b = self.number(term.args[0], bits, thread), self.number(term.args[1], bits, thread)
        if op == "mul" and isinstance(step := term.args[1], int):
            if is_round_count(term.args[0]):
                self.demand(f"(bvule {a} {constant(_MAX_COUNTER // abs(signed(step, bits)), bits)})")
            return multiple(a, step, bits)
        return self._operation(term, a, b)

    def _operation(self, term: Term, a: str, b: str) -> str:
        op, bits = term.op, _width(term)
        if op in _PLAIN:
            return f"({_PLAIN[op]} {a} {b})"
        zero, one = constant(0, bits), constant(1, bits)
        if op in _DIVISIONS:
            if self._is_exact:
                self.demand(f"(distinct {b} {zero})")
            return self._division(term, a, self.define(f"(ite (= {b} {zero}) {one} {b})", bits))
        if op in _EXTREMES:
            return f"(ite ({_EXTREMES[op]} {a} {b}) {a} {b})"
        if op == "abs":
            return f"(ite (bvslt {a} {zero}) (bvneg {a}) {a})"
        if op == "umulh":
            wide = f"(bvmul {resized(a, bits, 2 * bits)} {resized(b, bits, 2 * bits)})"
            return f"((_ extract {2 * bits - 1} {bits}) {wide})"
        digits = [f"((_ extract {position} {position}) {a})" for position in range(bits)]
        if op == "bitreverse":
            return f"(concat {' '.join(digits)})"
        if op == "ctpop":
            return resized(f"(bvadd {' '.join(resized(digit, 1, 7) for digit in digits)})", 7, bits)
        assert op in ("ctlz", "cttz"), op
        text = constant(bits, bits)
        for count, digit in reversed(list(enumerate(digits if op == "cttz" else digits[::-1]))):
            text = f"(ite (= {digit} #b1) {constant(count, bits)} {text})"
        return text

    def _division(self, term: Term, a: str, b: str) -> str:
        """A divider costs the square of its width, and most dividends are no wider than a thread's number."""
        op, bits = term.op, term.bits
        low, high = value_range(term.args[0], bits)
        if low < 0 or high >= 1 << bits // 2:
            return f"({_DIVISIONS[op]} {a} {b})"
        width, is_negative = max(int(high).bit_length(), 1), f"(bvslt {b} {constant(0, bits)})"
        size = self.define(f"(ite {is_negative} (bvneg {b}) {b})", bits) if op[0] == "s" else b
        narrow = resized(f"(bvu{op[1:]} {resized(a, bits, width)} {resized(size, bits, width)})", width, bits)
        whole = a if op.endswith("rem") else constant(0, bits)
        result = self.define(f"(ite (bvult {size} {constant(1 << width, bits)}) {narrow} {whole})", bits)
        return f"(ite {is_negative} (bvneg {result}) {result})" if op == "sdiv" else result

    def _leaf(self, leaf: Term, thread: str) -> str:
        bits = _width(leaf)
        is_narrowed = self._input_bits is not None and self._input_bits < bits and is_input(leaf)
        own_bits = self._input_bits if self._input_bits is not None and is_narrowed else bits
        is_computed = leaf.born < 0 and not leaf.label
        if not leaf.is_function or (is_computed and (self._depth >= _MAX_FUNCTION_DEPTH or not leaf.flags & VARYING)):
            return resized(self._declare(own_bits), own_bits, bits)
        self._depth += is_computed
        self._inside_leaves += 1
        text = self._applied(leaf.lanes, own_bits, leaf.args, thread)
        self._inside_leaves -= 1
        self._depth -= is_computed
        return resized(text, own_bits, bits)

    def _applied(self, function: object, bits: int, arguments: tuple[Any, ...], thread: str) -> str:
        """A function of which nothing is known but that it is one."""
        operands = [self._operand(each, thread) for each in arguments]
        sorts = " ".join(sort for sort, _ in operands)
        key = function, bits, sorts
        if key not in self._functions:
            name = self._functions[key] = self._new_name()
            self.lines.append(f"(declare-fun {name} ({sorts}) (_ BitVec {bits}))")
            self.has_functions = True
        return f"({self._functions[key]} {' '.join(text for _, text in operands)})"

    def _operand(self, value: Number | Guard, thread: str) -> tuple[str, str]:
        if isinstance(value, Guard):
            return "Bool", self.holds(value, thread)
        bits = max(value.bit_length(), 64) if isinstance(value, int) else _width(value)
        return f"(_ BitVec {bits})", self.number(value, bits, thread)

    def _bound(self, leaf: Term, name: str, thread: str) -> None:
        """States what is known of an unknown."""
        if is_round_count(leaf):
            self.demand(f"(bvule {name} {constant(_MAX_COUNTER, leaf.bits)})")
        elif leaf.grid:
            self.demand(f"(bvsge {name} {constant(0, leaf.bits)})")
        elif isinstance(value := leaf.identity, RoundValue) and not leaf.own_flags & VARYING:
            count, first = self.number(value.rounds.count, 32, thread), self.number(value.first, _width(leaf), thread)
            self.demand(f"(=> (= {count} {constant(0, 32)}) (= {name} {first}))")

    def table(self, values: Lanes, bits: int, thread: str) -> str:
        """The entry of `values` for a thread. Most tables are sums of multiples of bit fields of its number."""
        return self._part(values & np.uint64(ones(min(bits, 64))), bits, thread, {})

    def _part(self, entries: Lanes, bits: int, thread: str, known: dict[bytes, str]) -> str:
        if (key := entries.tobytes()) not in known:
            text = _sum_of_fields(key, bits, thread)
            if text is None:
                top = (len(entries) - 1).bit_length() - 1
                upper = self._part(entries[1 << top :], bits, thread, known)
                lower = self._part(entries[: 1 << top], bits, thread, known)
                text = f"(ite (= ((_ extract {top} {top}) {thread}) #b1) {upper} {lower})"
            known[key] = self.define(text, bits) if len(entries) > 1 else text
        return known[key]


@lru_cache(_MAX_TABLES_KEPT)
def _sum_of_fields(table: bytes, bits: int, thread: str) -> str | None:
    """None unless each bit of the thread's number adds a fixed amount."""
    entries = np.frombuffer(table, np.uint64)
    mask, base = ones(bits), int(entries[0])
    weights = [(int(entries[1 << bit]) - base) & mask for bit in range((len(entries) - 1).bit_length())]
    expected = entries[:1]
    for weight in weights:
        expected = np.concatenate((expected, expected + np.uint64(weight)))
    if not np.array_equal(expected[: len(entries)] & np.uint64(mask), entries):
        return None
    addends, start = [constant(base, bits)], 0
    for bit, weight in enumerate(weights):
        if weights[bit + 1 : bit + 2] != [2 * weight & mask]:
            field = resized(f"((_ extract {bit} {start}) {thread})", bit - start + 1, bits)
            if weights[start]:
                addends.append(multiple(field, weights[start], bits))
            start = bit + 1
    return f"(bvadd {' '.join(addends)})" if len(addends) > 1 else addends[0]
