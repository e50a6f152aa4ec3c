"""Values that lanes take from other lanes of their wave."""

import numpy as np
from numpy.typing import NDArray

from irscan.execution.algebra import Algebra, Result
from irscan.execution.events import Pointer
from irscan.symbolic.arithmetic import from_bitset, ones, to_bitset
from irscan.symbolic.nodes import CROSS, VARYING, Guard, Number, Term, is_concrete
from irscan.symbolic.terms import concrete

Integers = NDArray[np.int64]
SHUFFLES = ("lane", "byte", "up", "down", "xor")
# Each test on the inputs may double the masks that a ballot picks from.
_MAX_VOTE_TESTS = 3


class Lanes:
    def __init__(self, algebra: Algebra, wave: int) -> None:
        self._algebra = algebra
        self._terms = algebra.terms
        self.wave = wave
        self._threads = np.arange(self._terms.threads, dtype=np.int64)
        self._lanes = self._threads % wave
        self._lower: dict[int, Number] = {}
        self._sources: dict[tuple[str, Number, Number | None], Integers | None] = {}

    def number(self, bits: int) -> Number:
        """Each thread's lane."""
        return self._terms.known(self._lanes.astype(np.uint64), bits)

    def below(self, mask: Number, plus: Number, first: int) -> Number:
        """`plus` and the bits of `mask` that stand for lower lanes, bit 0 being lane `first`."""
        terms = self._terms
        if first not in self._lower:
            self._lower[first] = terms.known(((1 << np.clip(self._lanes - first, 0, 32)) - 1).astype(np.uint64), 32)
        lower = self._lower[first]
        return terms.binary("add", 32, terms.binary("ctpop", 32, terms.binary("and", 32, mask, lower), 0), plus)

    def leaders(self, active: Guard) -> Guard:
        """The first active lane of each wave."""
        return self._terms.guards.of_threads(to_bitset(self._first_active(active) == self._threads))

    def first(self, value: Result, active: Guard) -> Result:
        """The value in the first active lane."""
        if isinstance(value, Pointer):
            moved = [(each, self._algebra.number(self.first(each.offset, active), 64)) for each in value.addresses]
            return Pointer(tuple(address.at(offset) for address, offset in moved))
        if isinstance(value, int) or not value.flags & VARYING:
            return value
        taken = self._taken(value, self._first_active(active)) if isinstance(value, Term) else None
        if taken is None:
            return self._algebra.function_of("first lane", value.bits if isinstance(value, Term) else 1, [value], CROSS)
        return taken

    def taken(self, value: Result, sources: Integers | None) -> Result | None:
        """The value in the thread that `sources` names for each, if that can be told."""
        if isinstance(value, Guard | Pointer):
            return None
        if isinstance(value, int) or not value.flags & VARYING:
            return value
        return None if sources is None else self._taken(value, sources)

    def ballot(self, vote: Guard, active: Guard, bits: int) -> Number | None:
        """A bit for each active lane for which `vote` holds; None if that depends on the lanes' own data."""
        terms, guards, wave = self._terms, self._terms.guards, self.wave

        def mask(guard: Guard, tests: int) -> Number | None:
            if guard.is_known:
                waves = [guard.may >> first & ones(min(wave, bits)) for first in range(0, len(self._threads), wave)]
                return terms.known(np.array(waves, np.uint64).repeat(wave)[: len(self._threads)], bits)
            if guard.atom.flags & VARYING or not tests:
                return None
            high, low = mask(guard.high, tests - 1), mask(guard.low, tests - 1)
            return None if high is None or low is None else terms.select(guards.literal(guard.atom), bits, high, low)

        if bits > 64 or not guards.treats_alike(active):
            return None
        return mask(guards.both(guards.simplify(vote, active), guards.of_threads(active.may)), _MAX_VOTE_TESTS)

    def is_broadcast(self, sources: Integers | None) -> bool:
        return sources is not None and bool((sources == sources[self._threads - self._lanes]).all())

    def sources(self, kind: str, amount: Number, clamp: Number | None) -> Integers | None:
        """The thread from which each takes its value in a shuffle. `clamp` is PTX's: a segment mask and a last lane."""
        if not is_concrete(amount) or not (clamp is None or is_concrete(clamp)):
            return None
        if (key := (kind, amount, clamp)) not in self._sources:
            self._sources[key] = self._known_sources(kind, amount, clamp)
        return self._sources[key]

    def _known_sources(self, kind: str, amount: Number, clamp: Number | None) -> Integers | None:
        lanes, step, last = self._lanes, self._per_thread(amount), self.wave - 1
        if clamp is None:
            source = (step // 4 if kind == "byte" else step) & last
        else:
            limits, step = self._per_thread(clamp), step & last
            segment = limits >> 8 & last
            bound = lanes & segment | limits & last & ~segment
            by_kind = {"up": lanes - step, "down": lanes + step, "xor": lanes ^ step}
            source = by_kind.get(kind, lanes & segment | step & ~segment)
            source = np.where(source >= bound if kind == "up" else source <= bound, source, lanes)
        threads: Integers = self._threads - lanes + source
        return threads if threads.max() < len(threads) else None

    def _per_thread(self, value: Number) -> Integers:
        return np.full(len(self._threads), concrete(value), np.int64)

    def _first_active(self, active: Guard) -> Integers:
        wave, is_active = self.wave, from_bitset(active.may, len(self._threads))
        firsts = [start + is_active[start : start + wave].argmax() for start in range(0, len(is_active), wave)]
        return np.repeat(firsts, wave)[: len(is_active)]

    def _taken(self, value: Number, threads: Integers) -> Number | None:
        """What each of `threads` has, for a value that is made of known and of uniform parts."""
        terms, done = self._terms, dict[Term, Number | None]()

        def take(part: Number) -> Number | None:
            if isinstance(part, int) or not part.flags & VARYING:
                return part
            if part.op == "lanes":
                return terms.known(part.lanes[threads], part.bits)
            is_choice = part.op == "select"
            if part.op == "leaf" or (is_choice and part.args[0].flags & VARYING):
                return None
            if part not in done:
                operands = part.args[1:] if is_choice else part.args
                parts = [taken for taken in map(take, operands) if taken is not None]
                if len(parts) < len(operands):
                    done[part] = None
                elif is_choice:
                    done[part] = terms.select(part.args[0], part.bits, parts[0], parts[1])
                elif len(parts) == 1:
                    done[part] = terms.cast(part.op, part.args[0].bits, part.bits, parts[0])
                else:
                    done[part] = terms.binary(part.op, part.bits, parts[0], parts[1])
            return done[part]

        return take(value)
