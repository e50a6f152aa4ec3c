"""Tells which threads are sure to have the same value, because they compute it in the same way from the same things."""

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.execution.algebra import Result
from irscan.execution.lanes import SHUFFLES
from irscan.execution.loads import Observed
from irscan.patterns.model import Effect
from irscan.symbolic.arithmetic import Lanes, from_bitset, ones
from irscan.symbolic.nodes import VARYING, Guard, Number, Term
from irscan.symbolic.rounds import RoundValue

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_COMMUTATIVE = ("add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax", "fadd", "fmul")
_COMMUTATIVE_CALLS = ("llvm.maxnum", "llvm.minnum", "llvm.maximum", "llvm.minimum")


def _mixed(start: Lanes, *parts: Lanes) -> Lanes:
    for part in parts:
        start = (start ^ part) * _MIXER
        start ^= start >> np.uint64(29)
    return start


def _is_commutative(term: Term) -> bool:
    name = term.identity[0] if term.op == "leaf" and isinstance(term.identity, tuple) else term.op
    return isinstance(name, str) and (name in _COMMUTATIVE or name.startswith(_COMMUTATIVE_CALLS))


class Signatures:
    """A number for each thread, which is its value if that is known and otherwise a hash of how it is computed."""

    def __init__(self, facts: KernelFacts) -> None:
        self._values = facts.trace.values
        self._wave = facts.launch.wave
        self._threads = np.arange(facts.launch.threads, dtype=np.uint64)
        self._known: dict[Term | Guard, Lanes] = {}
        self._kinds: dict[object, int] = {}

    def _everyone(self, value: int) -> Lanes:
        return np.full(len(self._threads), value, np.uint64)

    def _kind(self, *key: object) -> Lanes:
        return _mixed(self._everyone(self._kinds.setdefault(key, len(self._kinds) + 1)), self._everyone(0))

    def of(self, value: Number | Guard) -> Lanes:
        if isinstance(value, int):
            return self._everyone(value) if value <= ones(64) else self._kind(value)
        if value not in self._known:
            self._known[value] = self._of_guard(value) if isinstance(value, Guard) else self._of_term(value)
        return self._known[value]

    def _of_guard(self, guard: Guard) -> Lanes:
        if guard.is_known:
            return from_bitset(guard.may, len(self._threads)).astype(np.uint64)
        return self._choice(self.of(guard.atom), self.of(guard.high), self.of(guard.low))

    def _choice(self, test: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
        either = np.where(test == 0, otherwise, _mixed(self._kind("select"), test, then, otherwise))
        return np.where((test == 1) | (then == otherwise), then, either)

    def _of_term(self, term: Term) -> Lanes:
        if term.op == "lanes":
            lanes: Lanes = term.lanes
            return lanes
        if not term.flags & VARYING:
            return self._kind(term)
        if term.op == "select":
            return self._choice(*map(self.of, term.args))
        if isinstance(term.identity, Observed) and (crossed := self._from_other_lanes(term, term.identity)) is not None:
            return crossed
        if term.op == "leaf" and not term.is_function:
            return self._of_unknown(term)
        operands = [self.of(each) for each in term.args]
        if len(operands) == 2 and _is_commutative(term):
            operands = [np.minimum(*operands), np.maximum(*operands)]
        return _mixed(self._kind(term.op, term.bits, term.identity), *operands)

    def _of_unknown(self, leaf: Term) -> Lanes:
        """A value that each thread has for itself."""
        return _mixed(self._kind(leaf), self._threads)

    def _from_other_lanes(self, term: Term, observed: Observed) -> Lanes | None:
        """Waves that put the same values into a shuffle or a vote get the same out."""
        call, frame, path = observed
        effects = self._values.sites.effects(call) if call.opcode == "call" else ()
        if [effect.name for effect in effects if effect.name != "matrix"] != ["cross_lane"] or not call.operands:
            return None
        if (shuffled := self._shuffled(effects[0], observed, term.bits)) is not None:
            return shuffled
        lanes = self._threads % np.uint64(self._wave)
        operands = [self._of_result(self._values.of(each, frame)) for each in call.operands]
        given = _mixed(self.of(frame.guard(call)), lanes, *operands)
        per_wave = np.add.reduceat(given, np.arange(0, len(given), self._wave)).repeat(self._wave)[: len(given)]
        return _mixed(self._kind(call.callee, path), per_wave, *([] if term.args else [lanes]))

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

    def _of_unknown(self, leaf: Term) -> Lanes:
        identity = leaf.identity
        if isinstance(identity, RoundValue):
            return self.of(identity.first)
        is_ticket = isinstance(identity, Observed) and identity.instruction.opcode != "call"
        return super()._of_unknown(leaf) if is_ticket else _mixed(self._kind(leaf), *map(self.of, leaf.args))
