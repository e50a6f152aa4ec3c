"""Decides whether two accesses touch the same bytes, and finds the threads and inputs for which they do."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from itertools import chain, islice
from typing import Protocol

from irscan.analysis.memory.footprint import Footprint, Footprints, per_thread
from irscan.analysis.memory.layouts import Relation
from irscan.execution.events import Access
from irscan.execution.walk import Trace
from irscan.symbolic.arithmetic import signed
from irscan.symbolic.linear import combine
from irscan.symbolic.model import inputs_of, mask_inputs
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Term, flags_of
from irscan.symbolic.ranges import sum_range
from irscan.symbolic.witness import NoWitness, Witness, find_witness, worse

DATA_ADDRESS = "an address depends on data"
RUN_TIME_ADDRESS = "an address depends on run-time values"
# Pairs of threads that are listed, so that those searched lie far apart.
_MAX_PAIRS_LISTED = 128
# Pairs of threads for which inputs are searched; with more, the question stays open.
_MAX_WITNESS_SEARCHES = 3
# Harmless pairs of threads that are passed over one by one in a kernel, where many threads meet many.
_MAX_EXCUSED = 100_000
# The same for each question after that.
_MAX_EXCUSED_LATER = 64
# Bounds and periods beyond this say nothing, and would overflow 64-bit offsets.
_MAX_SPREAD = 1 << 40


class Sampling(Enum):
    """The values that are tried for inputs on which two addresses depend in different ways."""

    ROOMY = "far apart, and large enough for any sane layout; the accesses must meet for all"
    SNUG = "as large as the block; the accesses meet if they do there"
    SHORT = "as large as the block, or smaller; the accesses meet if they do for one"


class PairFilter(Protocol):
    """Picks the pairs of threads whose meeting matters."""

    @property
    def are_none(self) -> bool: ...

    def __call__(self, ours: int, theirs: int) -> bool: ...


@dataclass(frozen=True)
class Conflict:
    """With the inputs of `witness`, both threads touch the bytes from `start` up to `end`."""

    first: Access
    second: Access
    first_thread: int
    second_thread: int
    start: int
    end: int
    witness: Witness
    is_sampled: bool = False
    """Whether the addresses depend on inputs in such a way that only some values of these were tried."""


Outcome = Conflict | str | None
"""A conflict, the reason why the question stays open, or None when there is none."""


class Conflicts:
    def __init__(self, trace: Trace, footprints: Footprints) -> None:
        self._footprints = footprints
        self._guards = trace.terms.guards
        self._threads = trace.launch.threads
        self._wave = trace.launch.wave
        self._some_lds = trace.values.algebra.some_lds
        self._excused = 0
        self._apart: dict[tuple[Footprint, Footprint, Relation], bool] = {}
        self._witnesses: dict[object, Witness | NoWitness] = {}

    def share_object(self, first: Access, second: Access) -> bool:
        return first.object is second.object or self._some_lds in (first.object, second.object)

    def find(
        self,
        first: Access,
        second: Access,
        relation: Relation,
        when: Guard | None = None,
        matters: PairFilter | None = None,
        sampling: Sampling = Sampling.ROOMY,
    ) -> Outcome:
        """Looks at threads in `relation` that `matters` accepts, on inputs for which `when` holds for the second."""
        if first.object is not second.object:
            return DATA_ADDRESS if self.share_object(first, second) else None
        a, b, guards = self._footprints(first), self._footprints(second), self._guards
        if self._apart.get((a, b, relation)):
            return None
        guard = second.guard if when is None else guards.both(second.guard, when)
        if not guards.both(guards.someone(first.guard), guard).may:
            return None
        if self.are_apart(a, b, relation):
            return None
        if _cancel(a, b, relation):
            if matters and matters.are_none:
                return None
            return self._witness(first, second, a, b, guard, relation, matters, {})
        if (a.flags | b.flags) & (DATA | BEYOND) == DATA:
            return DATA_ADDRESS
        return self._sample(first, second, guard, relation, matters, sampling)

    def are_apart(self, a: Footprint, b: Footprint, relation: Relation) -> bool:
        """Whether no threads in `relation` meet, whatever the unknowns are."""
        if relation is not Relation.SAME_THREAD:
            a, b = a.outline, b.outline
        known = self._apart.get((a, b, relation))
        if known is None:
            if not (a.threads and b.threads):
                known = True
            elif _cancel(a, b, relation):
                known = not a.meets(b, relation, self._wave)
            else:
                known = self._lie_apart(a, b, relation)
            self._apart[a, b, relation] = known
        return known

    def _witness(
        self,
        first: Access,
        second: Access,
        a: Footprint,
        b: Footprint,
        guard: Guard,
        relation: Relation,
        matters: PairFilter | None,
        fixed: dict[Term, int],
    ) -> Outcome:
        meetings: Iterable[tuple[int, int]] = a.all_meetings(b, relation, self._wave)
        if first.guard.must and guard.must and (first.guard.must, guard.must) != (a.threads, b.threads):
            # Threads that run on every input come first.
            x, y = Footprint(a.starts, a.size, first.guard.must, {}), Footprint(b.starts, b.size, guard.must, {})
            meetings = chain(islice(x.meetings(y, relation, self._wave), 1), meetings)
        pairs: list[tuple[int, int]] = []
        excused = 0
        is_alike = self._guards.treats_alike(first.guard) and self._guards.treats_alike(guard)
        for pair in meetings:
            if not guard.may >> pair[1] & 1:
                continue
            if matters and not matters(*pair):
                self._excused += 1
                excused += 1
                if excused > _MAX_EXCUSED_LATER and self._excused > _MAX_EXCUSED:
                    return NoWitness.NOT_FOUND.value
            else:
                if first.guard.must >> pair[0] & guard.must >> pair[1] & 1:
                    pairs = [pair]
                    break
                pairs.append(pair)
                if is_alike or len(pairs) >= _MAX_PAIRS_LISTED:
                    break
        failure = NoWitness.IMPOSSIBLE
        step = max((len(pairs) - 1) // (_MAX_WITNESS_SEARCHES - 1), 1)
        chosen = pairs[::step][:_MAX_WITNESS_SEARCHES]
        if len(pairs) > len(chosen):
            chosen = [*self._active_pair(first.guard, guard, a, b, relation, matters), *chosen]
        for ours, theirs in chosen:
            found = self._inputs_for(((first.guard, ours), (guard, theirs)), fixed)
            if isinstance(found, Witness):
                shift = self._start(second, theirs, found) - int(b.starts[theirs])
                starts = int(a.starts[ours]) + shift, int(b.starts[theirs]) + shift
                end = min(starts[0] + a.size, starts[1] + b.size)
                return Conflict(first, second, ours, theirs, max(starts), end, found)
            failure = worse(failure, found)
        if failure is NoWitness.IMPOSSIBLE and len(pairs) > _MAX_WITNESS_SEARCHES:
            return NoWitness.NOT_FOUND.value
        return None if failure is NoWitness.IMPOSSIBLE else failure.value

    def _inputs_for(self, wanted: tuple[tuple[Guard, int], ...], fixed: dict[Term, int]) -> Witness | NoWitness:
        key = wanted, frozenset(fixed.items())
        if key not in self._witnesses:
            self._witnesses[key] = find_witness(self._guards, wanted, fixed=fixed)
        return self._witnesses[key]

    def _active_pair(
        self, first: Guard, second: Guard, a: Footprint, b: Footprint, relation: Relation, matters: PairFilter | None
    ) -> list[tuple[int, int]]:
        """A pair that runs when every input is zero, which finds the one thread that `if (index == 0)` lets in."""
        model = Witness().model(self._threads)
        ours, theirs = a.threads & model.active(first), b.threads & model.active(second)
        if not ours or not theirs or (ours, theirs) == (a.threads, b.threads):
            return []
        a, b = Footprint(a.starts, a.size, ours, {}), Footprint(b.starts, b.size, theirs, {})
        return next(([pair] for pair in a.meetings(b, relation, self._wave) if not matters or matters(*pair)), [])

    def _start(self, access: Access, thread: int, witness: Witness) -> int:
        """Where the thread's bytes start; counted from the unknown part if no input decides that."""
        if flags_of(access.offset) & (DATA | BEYOND):
            return int(self._footprints(access).starts[thread])
        return signed(witness.model(self._threads, thread).value(access.offset), 64)

    def _lie_apart(self, a: Footprint, b: Footprint, relation: Relation) -> bool:
        """Whether they lie in different stretches, or in different columns of the rows that the unknowns pick."""
        shared = {term: factor for term, factor in a.factors.items() if b.factors.get(term) == factor}
        shared = {term: factor for term, factor in shared.items() if not term.flags & VARYING}
        ours, theirs = combine(a.factors, shared, -1), combine(b.factors, shared, -1)
        (a_low, a_high), (b_low, b_high) = sum_range(ours), sum_range(theirs)
        if a.high + a_high <= b.low + b_low or b.high + b_high <= a.low + a_low:
            return True
        covers = []
        if max(a_high - a_low, b_high - b_low) < _MAX_SPREAD:
            covers.append((_spread(a, int(a_low), int(a_high)), _spread(b, int(b_low), int(b_high))))
        period = math.gcd(*ours.values(), *theirs.values())
        if 1 < period < _MAX_SPREAD:
            x, y = (Footprint(each.starts % period, each.size, each.threads, {}) for each in (a, b))
            covers += [(x, y)] if max(x.high, y.high) <= period else []
        return any(not x.meets(y, relation, self._wave) for x, y in covers)

    def _sample(
        self,
        first: Access,
        second: Access,
        guard: Guard,
        relation: Relation,
        matters: PairFilter | None,
        sampling: Sampling,
    ) -> Outcome:
        if (flags_of(first.offset) | flags_of(second.offset)) & BEYOND:
            return NoWitness.BEYOND.value
        unknowns = sorted(inputs_of(first.offset, second.offset), key=lambda term: term.serial)
        # A lone count that also limits both accesses is a length, for which any value must work.
        counts = [term for term in unknowns if not term.is_block_index]
        if len(counts) == 1 and all(counts[0] in inputs_of(each) for each in (first.guard, guard)):
            sampling = Sampling.SHORT
        samples = {
            Sampling.ROOMY: ((37 * self._threads + 5, 3), (2 * self._threads, 0)),
            Sampling.SNUG: ((self._threads, 0),),
            Sampling.SHORT: ((self._threads, 0), (7, 1)),
        }
        found: Outcome = None
        powers_of_two = mask_inputs(first.offset, second.offset) if counts else set()
        for scale, block in samples[sampling]:
            fixed = dict.fromkeys(unknowns, block)
            for position, term in enumerate(counts):
                size = scale * (2 * position + 1)
                fixed[term] = 1 << (size - 1).bit_length() if term in powers_of_two else size
            model = Witness(fixed, default=scale << 8).model(self._threads)
            a, b = (
                Footprint(per_thread(model.value(each.offset), self._threads), each.size, model.active(when), {})
                for each, when in ((first, first.guard), (second, guard))
            )
            found = self._witness(first, second, a, b, guard, relation, matters, fixed)
            if isinstance(found, Conflict) == (sampling is not Sampling.ROOMY):
                break
        return replace(found, is_sampled=True) if isinstance(found, Conflict) else RUN_TIME_ADDRESS


def _cancel(a: Footprint, b: Footprint, relation: Relation) -> bool:
    return a.is_comparable(b) or (relation is Relation.SAME_THREAD and a.factors == b.factors)


def _spread(footprint: Footprint, low: int, high: int) -> Footprint:
    """Every byte that each thread could touch when the unknown part lies between `low` and `high`."""
    return Footprint(footprint.starts + low, footprint.size + high - low, footprint.threads, {})
