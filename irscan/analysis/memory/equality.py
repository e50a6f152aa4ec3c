"""Tells which threads are sure to have the same value, because they compute it in the same way from the same things."""

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.execution.algebra import Result
from irscan.execution.lanes import SHUFFLES
from irscan.execution.loads import Observed
from irscan.patterns.model import Effect
from irscan.symbolic.arithmetic import Concrete, Lanes, compute, from_bitset, ones, picked, scrambled
from irscan.symbolic.nodes import VARYING, Guard, Number, Term
from irscan.symbolic.rounds import RoundValue

_COMMUTATIVE = ("add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax", "fadd", "fmul")
_COMMUTATIVE_CALLS = ("llvm.maxnum", "llvm.minnum", "llvm.maximum", "llvm.minimum")


def _is_commutative(term: Term) -> bool:
    name = term.identity[0] if term.op == "leaf" and isinstance(term.identity, tuple) else term.op
    return isinstance(name, str) and (name in _COMMUTATIVE or name.startswith(_COMMUTATIVE_CALLS))


class Signatures:
    """A number for each thread, which is its value if that is known and otherwise a hash of how it is computed."""

    def __init__(self, facts: KernelFacts) -> None:
        self._values = facts.trace.values
        self._wave = facts.launch.wave
        self._threads = np.arange(facts.launch.threads, dtype=np.uint64)
        self._known: dict[Term | Guard, Concrete] = {}
        self._kinds: dict[object, int] = {}

    def of(self, value: Number | Guard) -> Lanes:
        signature = self._of(value)
        return np.full(len(self._threads), signature, np.uint64) if isinstance(signature, int) else signature

    def _kind(self, *key: object) -> Concrete:
        return scrambled(self._kinds.setdefault(key, len(self._kinds) + 1), 0)

    def _of(self, value: Number | Guard) -> Concrete:
        if isinstance(value, int):
            return value if value <= ones(64) else self._kind(value)
        known = self._known.get(value)
        if known is None:
            known = self._known[value] = self._of_guard(value) if isinstance(value, Guard) else self._of_term(value)
        return known

    def _of_guard(self, guard: Guard) -> Concrete:
        if not guard.is_known:
            return self._choice(self._of(guard.atom), self._of(guard.high), self._of(guard.low))
        if not guard.flags & VARYING:
            return int(guard.may != 0)
        return from_bitset(guard.may, len(self._threads)).astype(np.uint64)

    def _choice(self, test: Concrete, then: Concrete, otherwise: Concrete) -> Concrete:
        mixed = scrambled(self._kind("select"), test, then, otherwise)
        return picked((test == 1) | (then == otherwise), then, picked(test == 0, otherwise, mixed))

    def _of_term(self, term: Term) -> Concrete:
        if term.op == "lanes":
            lanes: Lanes = term.lanes
            return lanes
        if not term.flags & VARYING:
            return self._kind(term)
        if term.op == "select":
            return self._choice(*map(self._of, term.args))
        if isinstance(term.identity, Observed) and (crossed := self._from_other_lanes(term, term.identity)) is not None:
            return crossed
        if term.op == "leaf" and not term.is_function:
            return self._of_unknown(term)
        operands = [self._of(each) for each in term.args]
        if len(operands) == 2 and _is_commutative(term):
            operands = [compute(op, 64, operands[0], operands[1]) for op in ("umin", "umax")]
        return scrambled(self._kind(term.op, term.bits, term.identity), *operands)

    def _of_unknown(self, leaf: Term) -> Concrete:
        """A value that each thread has for itself."""
        return scrambled(self._kind(leaf), self._threads)

    def _from_other_lanes(self, term: Term, observed: Observed) -> Concrete | None:
        """Waves that put the same values into a shuffle or a vote get the same out."""
        call, frame, path = observed
        effects = self._values.sites.effects(call) if call.opcode == "call" else ()
        if [effect.name for effect in effects if effect.name != "matrix"] != ["cross_lane"] or not call.operands:
            return None
        if (shuffled := self._shuffled(effects[0], observed, term.bits)) is not None:
            return shuffled
        lanes = self._threads % np.uint64(self._wave)
        operands = [self._of_result(self._values.of(each, frame)) for each in call.operands]
        given = np.asarray(scrambled(self._of(frame.guard(call)), lanes, *operands))
        per_wave = np.add.reduceat(given, np.arange(0, len(given), self._wave)).repeat(self._wave)[: len(given)]
        return scrambled(self._kind(call.callee, path), per_wave, *([] if term.args else [lanes]))

    def _shuffled(self, effect: Effect, observed: Observed, bits: int) -> Lanes | None:
        builtins, number, arguments = self._values.builtins, self._values.algebra.number, effect.arguments
        call, frame, path = observed
        kind = next((each for each in SHUFFLES if each in arguments), None)
        if kind is None or "value" not in arguments:
            return None
        amount, *clamp = (
            number(builtins.value(arguments[x], call, frame, 32), 32) for x in (kind, "clamp") if x in arguments
        )
        sources = builtins.lanes.sources(kind, amount, clamp[0] if clamp else None)
        if sources is None:
            return None
        return self._of_result(builtins.value(arguments["value"], call, frame, bits, path))[sources]

    def _of_result(self, value: Result) -> Lanes:
        return self.of(self._values.algebra.number(value, 64))


class HopefulSignatures(Signatures):
    """Takes threads to agree on what is not known, so those whose numbers still differ have a reason to."""

    def _of_unknown(self, leaf: Term) -> Concrete:
        identity = leaf.identity
        if isinstance(identity, RoundValue):
            return self._of(identity.first)
        is_ticket = isinstance(identity, Observed) and identity.instruction.opcode != "call"
        return super()._of_unknown(leaf) if is_ticket else scrambled(self._kind(leaf), *map(self._of, leaf.args))
