"""Asks Z3 whether two threads of a block can do given things on one input.

Each question gets a context of its own, and a limit in Z3's own units of work, never in seconds, so that its answer
depends on nothing but its text. That lets the instances of a template share answers.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from irscan.symbolic.linear import Linear
from irscan.symbolic.nodes import DATA, Guard, Number, Term, is_input
from irscan.symbolic.smtlib import Script, TooLarge, constant, multiple
from irscan.symbolic.witness import NoWitness, Witness

# Z3's work on one question: about a tenth of a second. Nine in ten that it can answer at all need far less.
MAX_QUESTION_WORK = 300_000
# Answers kept for the other instances of a template, which mostly ask the same.
_MAX_KEPT_ANSWERS = 2_048
# What starting Z3 and reading a line of a script cost, in its units of work.
_START_WORK, _LINE_WORK = 8_000, 100
# A witness with small inputs is quicker to find, and to read.
_SMALL_INPUT_BITS = 12
# Room above an unknown's own width, so that its multiples in an address do not wrap.
_SPARE_ADDRESS_BITS = 20
# Z3's plain solver answers more of these questions than its tactic for bit vectors does, and twice as fast.
_CHECK = "(check-sat-using (using-params smt :random_seed {}))"
# Z3 mostly finds a witness quickly, but now and then loses its way. A fresh start then does better than more work.
_MAX_STARTS = 2
_VALUE = re.compile(r"\((v\d+) (?:#x([0-9a-f]+)|#b([01]+)|(true|false))\)")


class Span(NamedTuple):
    """The bytes that a thread touches in an array of `limit` bytes."""

    offset: Linear
    size: int
    limit: int


@dataclass(frozen=True)
class Question:
    """Is there an input on which `guards` hold for two different threads?"""

    guards: tuple[Guard, Guard]
    in_one_wave: bool | None = None
    """Whether the threads must share a wave, or must not."""
    spans: tuple[Span, Span] | None = None
    """Bytes of the two that must overlap."""
    differing: tuple[Number, Number] | None = None
    """Values of the two that must differ."""
    for_all: tuple[Guard, ...] = ()
    """What every thread assumes. It is asked of the two, and of the first and the last thread."""


class Solution(NamedTuple):
    threads: tuple[int, int]
    witness: Witness


class _Answer(NamedTuple):
    verdict: str
    values: dict[str, int]
    work: int


_kept_answers: dict[bytes, _Answer] = {}


def _answer(script: str, wanted: str, work: int, seed: int) -> _Answer:
    key = hashlib.sha256(f"{work} {seed} {wanted} {script}".encode()).digest()
    if key not in _kept_answers:
        if len(_kept_answers) >= _MAX_KEPT_ANSWERS:
            del _kept_answers[next(iter(_kept_answers))]
        _kept_answers[key] = _ask_z3(script, wanted, work, seed)
    return _kept_answers[key]


def _ask_z3(script: str, wanted: str, work: int, seed: int) -> _Answer:
    # Importing Z3 takes longer than most kernels do, and most scans never need it.
    import z3

    context = z3.Context()

    def run(text: str) -> str:
        return str(z3.Z3_eval_smtlib2_string(context.ref(), text))

    def spent() -> int:
        return int(run("(get-info :rlimit)").strip("()\n").split()[-1])

    run(f"(set-option :rlimit {work})\n{script}")
    before, verdict, values = spent(), run(_CHECK.format(seed)).strip(), {}
    model = run(f"(get-value ({wanted}))") if verdict == "sat" else ""
    for name, hexadecimal, binary, truth in _VALUE.findall(model):
        values[name] = int(hexadecimal, 16) if hexadecimal else int(binary, 2) if binary else int(truth == "true")
    return _Answer(verdict, values, spent() - before)


class Solver:
    """Answers questions about one block of threads until `work` is spent."""

    def __init__(self, threads: int, wave: int, work: int, question_work: int = MAX_QUESTION_WORK) -> None:
        self._threads = threads
        self._wave = wave
        self._question_work = question_work
        self._work = work
        self._reserve = work // 3
        """Kept from proofs for witnesses, since a defect matters more than the clearing of its neighbours."""
        self._answers: dict[str, _Answer] = {}

    @property
    def is_exhausted(self) -> bool:
        return self._work <= 0

    def refute(self, question: Question) -> tuple[int, int] | NoWitness:
        """IMPOSSIBLE is a proof. Otherwise, if possible, two threads that it could not rule out."""
        if self._work <= self._reserve:
            return NoWitness.NOT_FOUND
        found = self._solve(question, Script(self._threads, is_exact=False))
        return found.threads if isinstance(found, Solution) else found

    def find(self, question: Question) -> Solution | None:
        """Threads and inputs, on which nothing is divided by zero. Data is taken to be free."""
        for input_bits in (_SMALL_INPUT_BITS, None):
            script = Script(self._threads, is_exact=True, input_bits=input_bits)
            found = self._solve(question, script, _MAX_STARTS)
            if isinstance(found, Solution):
                return found
            if found is not NoWitness.IMPOSSIBLE or not any(is_input(leaf) for leaf, _ in script.leaves):
                break
        return None

    def _solve(self, question: Question, script: Script, starts: int = 1) -> Solution | NoWitness:
        if self.is_exhausted:
            return NoWitness.NOT_FOUND
        try:
            threads = self._write(question, script)
        except TooLarge:
            self._work -= len(script.lines) * _LINE_WORK
            return NoWitness.NOT_FOUND
        text = "\n".join([f"(set-logic {'QF_UFBV' if script.has_functions else 'QF_BV'})", *script.lines])
        self._work -= len(script.lines) * _LINE_WORK
        if text not in self._answers:
            wanted = " ".join([*threads, *script.leaves.values(), *script.atoms.values()])
            for seed in range(starts):
                self._answers[text] = answer = _answer(text, wanted, self._question_work, seed)
                self._work -= _START_WORK + answer.work
                if answer.verdict != "unknown" or self.is_exhausted:
                    break
        answer = self._answers[text]
        if answer.verdict != "sat":
            return NoWitness.IMPOSSIBLE if answer.verdict == "unsat" else NoWitness.NOT_FOUND
        return _solution(script, threads, answer.values)

    def _write(self, question: Question, script: Script) -> tuple[str, str]:
        threads = first, second = script.thread(), script.thread()
        script.demand(f"(distinct {first} {second})")
        if question.in_one_wave is not None:
            shift = constant(self._wave.bit_length() - 1, script.thread_bits) if self._wave < self._threads else ""
            together = f"(= (bvlshr {first} {shift}) (bvlshr {second} {shift}))" if shift else "true"
            script.demand(together if question.in_one_wave else f"(not {together})")
        for guard, thread in zip(question.guards, threads, strict=True):
            script.demand(script.holds(guard, thread))
        ends = [constant(thread, script.thread_bits) for thread in (0, self._threads - 1)]
        for guard in question.for_all:
            for thread in (*threads, *ends):
                script.demand(script.holds(guard, thread))
        if question.spans:
            (a, a_end), (b, b_end) = map(lambda span, t: _bytes(script, span, t), question.spans, threads)
            script.demand(f"(and (bvult {a} {b_end}) (bvult {b} {a_end}))")
        if question.differing:
            bits = _widest(question.differing)
            left, right = map(lambda value, t: script.number(value, bits, t), question.differing, threads)
            script.demand(f"(distinct {left} {right})")
        return threads


def _widest(values: Iterable[Number]) -> int:
    return max(max(value.bit_length() if isinstance(value, int) else value.bits, 1) for value in values)


def _bytes(script: Script, span: Span, thread: str) -> tuple[str, str]:
    """Where the bytes start and end. An access outside its array is another rule's business."""
    bits = max(_widest([0, *span.offset.factors]), 32) + _SPARE_ADDRESS_BITS
    known = span.offset.known
    parts = [script.number(known, min(bits, 64), thread)]
    if bits > 64:
        parts = [f"((_ sign_extend {bits - 64}) {parts[0]})"]
    for term, factor in span.offset.factors.items():
        parts.append(multiple(script.number(term, bits, thread, "sign_extend"), factor, bits))
    start = script.define(f"(bvadd {' '.join(parts)})" if len(parts) > 1 else parts[0], bits)
    script.demand(f"(bvule {start} {constant(max(span.limit - span.size, 0), bits)})")
    low = f"((_ extract 24 0) {start})"
    return low, f"(bvadd {low} {constant(span.size, 25)})"


def _solution(script: Script, threads: tuple[str, str], values: dict[str, int]) -> Solution:
    first, second = values[threads[0]], values[threads[1]]
    owners = {threads[0]: (first,), threads[1]: (second,), "": (first, second)}
    inputs: dict[Term, int] = {}
    data: dict[tuple[Term, int], int] = {}
    for (leaf, thread), name in script.leaves.items():
        if is_input(leaf):
            inputs[leaf] = values[name]
        else:
            data |= {(leaf, owner): values[name] for owner in owners.get(thread, ())}
    assumed = {
        (atom, owners[thread][0] if thread else 0): bool(values[name])
        for (atom, thread), name in script.atoms.items()
        if atom.flags & DATA and thread in owners
    }
    return Solution((first, second), Witness(inputs, assumed, data=data))
