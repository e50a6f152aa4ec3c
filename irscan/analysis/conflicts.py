"""Decides whether two accesses touch the same bytes, and finds the threads and inputs for which they do."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from irscan.analysis.execution.events import Access
from irscan.analysis.execution.walk import Trace
from irscan.analysis.footprint import Footprint, Footprints, Relation, per_thread
from irscan.analysis.symbolic.arithmetic import signed
from irscan.analysis.symbolic.linear import combine
from irscan.analysis.symbolic.model import BLOCK_INDEX, inputs_of
from irscan.analysis.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Term, flags_of
from irscan.analysis.symbolic.ranges import value_range
from irscan.analysis.symbolic.witness import NoWitness, Witness, find_witness, worse

DATA_ADDRESS = "an address depends on data"
RUN_TIME_ADDRESS = "an address depends on run-time values"
_MAX_PAIRS_LISTED = 2048
_MAX_WITNESS_SEARCHES = 3

PairFilter = Callable[[int, int], bool]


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
        self._apart: set[tuple[Footprint, Footprint, Relation]] = set()

    def share_object(self, first: Access, second: Access) -> bool:
        return first.object is second.object or self._some_lds in (first.object, second.object)

    def find(
        self,
        first: Access,
        second: Access,
        relation: Relation,
        when: Guard | None = None,
        matters: PairFilter | None = None,
    ) -> Outcome:
        """Looks at threads in `relation` that `matters` accepts, on inputs for which `when` holds for the second."""
        if first.object is not second.object:
            return DATA_ADDRESS if self.share_object(first, second) else None
        a, b, guards = self._footprints(first), self._footprints(second), self._guards
        if (a, b, relation) in self._apart:
            return None
        guard = second.guard if when is None else guards.both(second.guard, when)
        if not guards.both(guards.someone(first.guard), guard).may:
            return None
        is_same_thread = relation is Relation.SAME_THREAD
        if a.is_comparable(b) or (is_same_thread and a.factors == b.factors):
            if next(a.meetings(b, relation, self._wave), None):
                return self._witness(first, second, a, b, guard, relation, matters, {})
        elif not self._are_apart(first, second, a, b):
            if (a.flags | b.flags) & DATA:
                return DATA_ADDRESS
            return self._sample(first, second, guard, relation, matters)
        self._apart.add((a, b, relation))
        return None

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
        meetings = (pair for pair in a.meetings(b, relation, self._wave) if guard.may >> pair[1] & 1)
        pairs: list[tuple[int, int]] = []
        for pair in islice(meetings, _MAX_PAIRS_LISTED):
            if matters is None or matters(*pair):
                if first.guard.must >> pair[0] & guard.must >> pair[1] & 1:
                    pairs = [pair]
                    break
                pairs.append(pair)
        failure = NoWitness.IMPOSSIBLE
        step = max((len(pairs) - 1) // (_MAX_WITNESS_SEARCHES - 1), 1)
        for ours, theirs in pairs[::step][:_MAX_WITNESS_SEARCHES]:
            found = find_witness(self._guards, [(first.guard, ours), (guard, theirs)], fixed=fixed)
            if isinstance(found, Witness):
                shift = self._start(second, theirs, found) - int(b.starts[theirs])
                starts = int(a.starts[ours]) + shift, int(b.starts[theirs]) + shift
                end = min(starts[0] + a.size, starts[1] + b.size)
                return Conflict(first, second, ours, theirs, max(starts), end, found)
            failure = worse(failure, found)
        if failure is NoWitness.IMPOSSIBLE and len(pairs) > _MAX_WITNESS_SEARCHES:
            is_alike = _treats_threads_alike(first.guard) and _treats_threads_alike(guard)
            return None if is_alike else NoWitness.NOT_FOUND.value
        return None if failure is NoWitness.IMPOSSIBLE else failure.value

    def _start(self, access: Access, thread: int, witness: Witness) -> int:
        """Where the thread's bytes start; counted from the unknown part if no input decides that."""
        if flags_of(access.offset) & (DATA | BEYOND):
            return int(self._footprints(access).starts[thread])
        return signed(witness.model(self._threads, thread).value(access.offset), 64)

    def _are_apart(self, first: Access, second: Access, a: Footprint, b: Footprint) -> bool:
        """Whether they lie in different stretches, or in different columns of the rows that the unknowns pick."""
        (low_a, high_a), (low_b, high_b) = self.extent(first), self.extent(second)
        if high_a <= low_b or high_b <= low_a:
            return True
        shared = {unknown: factor for unknown, factor in a.factors.items() if not unknown.flags & VARYING}
        period = math.gcd(*combine(a.factors, shared, -1).values(), *combine(b.factors, shared, -1).values())
        if period < a.size + b.size:
            return False
        distances = (np.unique(b.sorted_starts % period)[:, None] - np.unique(a.sorted_starts % period)) % period
        return not ((distances < a.size) | (distances > period - b.size)).any()

    def extent(self, access: Access) -> tuple[float, float]:
        """Bounds on the bytes touched, whatever the unknowns are; infinite where there is none."""
        footprint = self._footprints(access)
        low: float = footprint.low
        high: float = footprint.high
        for unknown, factor in footprint.factors.items():
            ends = [factor * end for end in value_range(unknown)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def _sample(
        self, first: Access, second: Access, guard: Guard, relation: Relation, matters: PairFilter | None
    ) -> Outcome:
        """Tries two sets of inputs, far apart and roomy enough for any sane layout. Only agreement counts."""
        if (flags_of(first.offset) | flags_of(second.offset)) & BEYOND:
            return NoWitness.BEYOND.value
        unknowns = sorted(inputs_of(first.offset, second.offset), key=lambda term: term.serial)
        found: Outcome = None
        for scale, block in ((37 * self._threads + 5, 3), (2 * self._threads, 0)):
            fixed = {
                term: block if term.label.startswith(BLOCK_INDEX) else scale * (2 * position + 1)
                for position, term in enumerate(unknowns)
            }
            model = Witness(fixed, default=scale << 8).model(self._threads)
            a, b = (
                Footprint(per_thread(model.value(each.offset), self._threads), each.size, model.active(when), {})
                for each, when in ((first, first.guard), (second, guard))
            )
            found = self._witness(first, second, a, b, guard, relation, matters, fixed)
            if not isinstance(found, Conflict):
                return RUN_TIME_ADDRESS
        assert isinstance(found, Conflict)
        return replace(found, is_sampled=True)


def _treats_threads_alike(guard: Guard) -> bool:
    """Whether all the threads that it ever admits are admitted on the same inputs."""
    seen, pending = {guard}, [guard]
    while pending:
        node = pending.pop()
        if node.is_known:
            if node.may not in (0, guard.may):
                return False
        elif node.atom.flags & VARYING:
            return False
        else:
            pending += {node.high, node.low} - seen
            seen |= {node.high, node.low}
    return True
