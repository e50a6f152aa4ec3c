"""Picks values for the unknowns in two addresses, such that a meeting on all of them is no accident of the values.

Arguments that place arrays, such as a pitch, come with a contract that the kernel does not state: too small a value
makes any rows collide. So the largest values that keep the accesses inside their array are tried. An index from data
must meet the other access at one of its least values, and that access must reach as far as the index can.
"""

import math
import operator
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.footprint import Footprint, per_thread
from irscan.analysis.races.inputs import Inputs, is_leaf, leaves_of
from irscan.analysis.races.pair import Assumption, Pair
from irscan.execution.events import Access
from irscan.execution.loads import Loaded, Observed
from irscan.symbolic.linear import combine
from irscan.symbolic.model import Model, inputs_of_masks, is_masking, terms_in
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Guard, Number, Term, is_input
from irscan.symbolic.rounds import is_round_count
from irscan.symbolic.substitution import Fixing
from irscan.symbolic.subterms import Subterms

# No LDS has more elements.
_MAX_SAMPLE = 1 << 18
# Rows times columns of this length fit in no LDS. With the largest sample their product wraps to 0, which would fit.
_SIDE_SAMPLE = 1 << 10
# The largest value that fits is found to within one part in this many.
_PRECISION = 256
Values = dict[Term, int]


@dataclass(frozen=True)
class Samples:
    """The accesses must meet for each of `values`; the last gives the witness."""

    values: list[Values]
    assumption: Assumption | None = None


def may_be_sampled(pair: Pair) -> bool:
    """False for two indices from data: whether they meet is up to the caller."""
    owners = ([x for x in each.factors if x.flags & DATA and not x.flags & BEYOND] for each in pair.footprints)
    ours, theirs = (
        {x for x in own if x.flags & VARYING or not all(x in each.factors for each in pair.footprints)}
        for own in owners
    )
    return not (ours and theirs)


def samples_for(pair: Pair) -> Samples | None:
    """None if no choice of values would show anything."""
    return _Sampler(pair).samples()


def without_opaque_addresses(pair: Pair) -> Pair:
    """The pair on those inputs, if there are any, on which no address needs a function that is not modelled."""
    guards, offsets = pair.facts.guards, (pair.first.offset, pair.second.offset)
    unknowns = pair.facts.get(_Parts).unknowns.under(*offsets)
    opaque = {leaf: 0 for leaf in unknowns if is_input(leaf) and not leaf.label and leaf.args}
    if not opaque:
        return pair

    @cache
    def is_plain(value: Number) -> Guard:
        if isinstance(value, int) or value.op == "leaf":
            return guards.false if value in opaque else guards.true
        if value.op == "select":
            return guards.choose(value.args[0], is_plain(value.args[1]), is_plain(value.args[2]))
        return reduce(guards.both, map(is_plain, value.args), guards.true)

    plain = reduce(guards.both, map(is_plain, offsets), pair.valid)
    if not plain.may or not opaque.keys().isdisjoint(leaves_of(plain)):
        return pair
    return replace(pair, valid=plain).rebuilt(Fixing(pair.facts.trace.terms, opaque))


class _Parts:
    """What samples depend on. The pairs of one kernel share most of their guards and addresses."""

    def __init__(self, _: KernelFacts) -> None:
        self.unknowns = Subterms(lambda term: is_leaf(term) and not term.is_block_index, is_leaf)
        self.thread_tests = Subterms(_is_thread_test, is_input)
        self.masked = Subterms(is_masking, is_input)
        self.shifts = Subterms(lambda term: term.op in ("shl", "lshr", "ashr"), is_input)


def _is_thread_test(term: Term) -> bool:
    return term.op in ("ult", "slt") and term.flags & (VARYING | DATA) == VARYING


class _Sample:
    """One choice of values, with the bytes that accesses then touch."""

    def __init__(self, threads: int, values: Values, unknowns: Subterms) -> None:
        self._threads = threads
        self._model = Model(threads, values)
        self._unknowns = unknowns
        self._given = unknowns.bitset(*values)
        self._footprints: dict[Access, Footprint] = {}

    def footprint(self, access: Access) -> Footprint:
        if access not in self._footprints:
            starts = per_thread(self._model.value(access.offset), self._threads)
            threads = self._model.possible(access.guard, self._unknowns, self._given)
            self._footprints[access] = Footprint(starts, access.size, threads, {})
        return self._footprints[access]


class _Sampler:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._facts = pair.facts
        self._threads = pair.facts.launch.threads
        a, b = pair.footprints
        shared = {x: factor for x, factor in a.factors.items() if b.factors.get(x) == factor and not x.flags & VARYING}
        self._parts = pair.facts.get(_Parts)
        self._samples: dict[frozenset[tuple[Term, int]], _Sample] = {}
        self._own = [self._parts.unknowns.under(*combine(each.factors, shared, -1)) for each in (a, b)]
        self._counts = _counts_among(_amounts_in([*combine(a.factors, shared, -1), *combine(b.factors, shared, -1)]))

    @cached_property
    def _bounds(self) -> list[list[Term]]:
        """The inputs of each test that says how many threads take part."""
        tests = self._parts.thread_tests.under(*(each.guard for each in self._pair.sides))
        return [_counts_among(self._parts.unknowns.under(test)) for test in tests]

    @cached_property
    def _limits(self) -> list[Term]:
        return _counts_among([leaf for bound in self._bounds for leaf in bound])

    @cached_property
    def _masks(self) -> set[Term]:
        return inputs_of_masks(self._parts.masked.under(*(each.offset for each in self._pair.sides)))

    @cached_property
    def _shifts(self) -> set[Term]:
        """The inputs that are the logarithm of a size."""
        shifts = self._parts.shifts.under(*(each.offset for each in self._pair.sides)) if self._counts else []
        return set(self._counts).intersection(leaves_of(*(shift.args[1] for shift in shifts)))

    def samples(self) -> Samples | None:
        data = [[leaf for leaf in leaves if leaf.flags & DATA] for leaves in self._own]
        if all(data):
            return None
        if any(data):
            return self._of_index(0 if data[0] else 1, data[0] or data[1])
        return self._of_layout()

    def _of_layout(self) -> Samples | None:
        counts, sides = self._counts, self._pair.sides
        if not counts:
            return Samples([{}])
        if len(counts) == 1 and counts[0] in self._limits and all(counts[0] in leaves_of(x.guard) for x in sides):
            # A lone count that also limits both accesses is a length, which suits the block best if it is as long.
            lengths = [self._scaled(counts, length) for length in (self._threads - self._threads // 8, self._threads)]
            if all(map(self._fits, lengths)):
                return Samples(lengths) if all(map(self._meet, lengths)) else None
        if len(counts) == 1 and counts[0] in self._shifts and counts[0] in self._limits:
            # So is one that says how many elements each thread takes, and with that how many threads take part.
            shares = [{counts[0]: 2}, {counts[0]: 1}]
            return Samples(shares) if all(self._fits(each) and self._meet(each) for each in shares) else None
        is_sized = sides[0].object.size is not None
        pinned = list(dict.fromkeys([*counts, *self._limits])) if is_sized else counts
        largest = self._largest(pinned, {})
        if largest is None:
            return None
        values = [self._scaled(pinned, largest)]
        if not self._meet(values[0]):
            return None
        for smaller in (min(largest, self._threads) // 4, min(largest, self._threads)):
            if smaller > 1 and self._fits(sample := self._scaled(pinned, smaller)) and sample not in values:
                values.append(sample)
        return Samples(values, Assumption.OFFSETS if len(counts) > 1 and is_sized else None)

    def _of_index(self, side: int, data: list[Term]) -> Samples | None:
        indexed, other = self._pair.sides[side], self._pair.sides[1 - side]
        covered = self._covered_by(other)
        # Unknowns that make up an index together obey rules that are not known, so it may stay out of any one part.
        if len(data) > 1 and covered >= 0 and 2 * covered.bit_count() < self._pair.limit:
            return None
        layout = self._largest(self._counts, dict.fromkeys(data, 0)) if self._counts else 0
        if layout is None:
            return None
        # A number that no value takes out of the array places nothing; a mask or a remainder lies over it.
        fixed = self._scaled(self._counts, 1 if layout == _MAX_SAMPLE else layout // 2 or layout)
        least = [sample for value in (0, 1) if self._fits(sample := fixed | dict.fromkeys(data, value))]
        values = [sample for sample in least if self._meet(sample)][:1]
        if not values or not all(self._bytes_at(indexed, sample) & covered for sample in least):
            return None
        reach = self._largest(data, fixed, is_spread=False)
        if reach is not None and covered & self._bytes_at(indexed, fixed | dict.fromkeys(data, reach)):
            return Samples(values, None if self._may_be_anything(indexed, data) else Assumption.INDEX)
        is_unsized = indexed.object.size is None and other.guard.may.bit_count() > 1
        return Samples(values, Assumption.INDEX) if is_unsized else None

    def _bytes_at(self, access: Access, values: Values) -> int:
        return self._sample(values).footprint(access).byte_set

    def _covered_by(self, access: Access) -> int:
        """The bytes that its instruction touches in all iterations."""
        alike = (x for x in self._facts.lds_arrays[access.object] if x.event.instruction is access.event.instruction)
        return reduce(operator.or_, (self._facts.footprints(each).byte_set for each in alike))

    def _may_be_anything(self, indexed: Access, data: list[Term]) -> bool:
        """False if the index might always name a slot of the thread's own wave, as a shuffled thread id does."""
        wave, threads = self._facts.launch.wave, indexed.guard.may
        is_shared = not any(leaf.flags & VARYING for leaf in data)
        if is_shared and (threads.bit_length() - 1) // wave != ((threads & -threads).bit_length() - 1) // wave:
            return True
        return any(map(self._comes_from_outside, data))

    def _comes_from_outside(self, leaf: Term) -> bool:
        inputs, identity = self._facts.get(Inputs), leaf.identity
        if isinstance(identity, Observed):
            return identity.instruction.opcode == "atomicrmw"
        if not isinstance(identity, Loaded) or identity.object.space != "lds":
            return inputs.is_free(leaf)
        events = (each.event for each in self._facts.lds_arrays.get(identity.object, ()) if each.event.writes)
        earlier = [event for event in events if event.frame.time(event.instruction) <= identity.since]
        if any(event.kind == "update" for event in earlier):
            return True
        stored = leaves_of(*(event.stored() or 0 for event in earlier))
        return any(each.flags & VARYING and inputs.is_free(each) for each in stored)

    def _scaled(self, leaves: list[Term], scale: int, is_spread: bool = True) -> Values:
        """Several counts get different values, since two arrays that start at the same offset are one."""
        values = {}
        for leaf in leaves:
            value = scale * (2 * self._counts.index(leaf) + 1) if is_spread and leaf in self._counts else scale
            value = 1 << value.bit_length() >> 1 if leaf in self._masks else value
            value = max(value.bit_length() - 1, 0) if leaf in self._shifts else value
            values[leaf] = min(value, (1 << leaf.bits) - 1)
        return values

    def _largest(self, leaves: list[Term], fixed: Values, is_spread: bool = True) -> int | None:
        def fits(scale: int) -> bool:
            return self._fits(fixed | self._scaled(leaves, scale, is_spread))

        tests = (term for term in terms_in([self._pair.valid]) if term.op in ("eq", "ult", "slt"))
        stated = [bound for test in tests for bound in test.args if isinstance(bound, int) and bound < _MAX_SAMPLE]
        starts = (self._threads, *(self._threads >> shift for shift in range(1, self._threads.bit_length())), *stated)
        low = next(filter(fits, starts), None)
        if low is None:
            return None
        high = next((each for each in (_SIDE_SAMPLE, _MAX_SAMPLE) if each > low and not fits(each)), None)
        if high is None:
            return _MAX_SAMPLE
        while high - low > max(low // _PRECISION, 1):
            middle = math.isqrt(max(low, 1) * high) if high > 4 * max(low, 1) else (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
        return low

    def _sample(self, values: Values) -> _Sample:
        key = frozenset(values.items())
        if key not in self._samples:
            generous = {bound[0]: _MAX_SAMPLE for bound in self._bounds if len(bound) == 1}
            self._samples[key] = _Sample(self._threads, generous | values, self._parts.unknowns)
        return self._samples[key]

    def _meet(self, values: Values) -> bool:
        a, b = map(self._sample(values).footprint, self._pair.sides)
        return a.meets(b, self._pair.relation, self._facts.launch.wave)

    def _fits(self, values: Values) -> bool:
        """Whether both accesses can run, and stay inside their array."""
        footprints = map(self._sample(values).footprint, self._pair.sides)
        return all(each.threads and each.low >= 0 and each.high <= self._pair.limit for each in footprints)


def _amounts_in(values: list[Term]) -> list[Term]:
    """The unknowns that go into the values themselves. One that only picks among values may be anything."""
    seen, pending = set(values), list(values)
    while pending:
        term = pending.pop()
        further = {each for each in term.args if isinstance(each, Term)} - seen if term.op != "leaf" else set()
        seen |= further
        pending += further
    return [term for term in seen if term.op == "leaf"]


def _counts_among(leaves: list[Term]) -> list[Term]:
    counts = {leaf for leaf in leaves if is_input(leaf) and not leaf.is_block_index and not is_round_count(leaf)}
    return sorted(counts, key=lambda leaf: leaf.serial)
