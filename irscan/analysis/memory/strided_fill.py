"""Proves that one store, most often in a loop such as `for (i = t; i < n; i += threads)`, fills all that a read needs.

Its runs must lie end to end. Then each byte has one thread and one round to fill it, and it is enough to show that
this one is not skipped whenever the byte is read.
"""

import math
from collections.abc import Sequence

import numpy as np

from irscan.analysis.control.paths import tests_in
from irscan.analysis.control.witnesses import Witnesses
from irscan.analysis.facts import KernelFacts
from irscan.execution.events import Access
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import BEYOND, DATA, Guard, Number
from irscan.symbolic.solver import Span

# Runs of the store. Each takes two questions to the solver, and a loop of unknown length has four.
_MAX_RUNS = 5
# Stores that are tried for one read: the first fills of an array, as later ones mostly update it.
_MAX_STORES = 2
# The LDS of a block on the target that has most.
_MAX_LDS_BYTES = 1 << 19


def is_filled(facts: KernelFacts, witnesses: Witnesses, read: Access, earlier: Sequence[Access]) -> bool:
    """`earlier` are the stores before the read, in the order of the trace."""
    runs: dict[object, list[Access]] = {}
    for store in earlier:
        runs.setdefault((store.event.instruction, store.event.frame.parent), []).append(store)
    extents = ((stores, _extent(facts, read, stores)) for stores in runs.values() if len(stores) <= _MAX_RUNS)
    whole = [(stores, extent) for stores, extent in extents if extent][:_MAX_STORES]
    return any(_fills(facts, witnesses, read, stores, *extent) for stores, extent in whole)


def _extent(facts: KernelFacts, read: Access, stores: list[Access]) -> tuple[int, float] | None:
    """The bytes that the runs would fill if none were skipped, provided that they lie end to end."""
    start = end = facts.footprints(stores[0]).low
    for store in stores:
        footprint = facts.footprints(store)
        if footprint.low != end or (np.diff(footprint.sorted_starts) != store.size).any() or store.guard.flags & DATA:
            return None
        end = footprint.high
        if not footprint.is_known:
            return (start, math.inf) if store is stores[-1] and _goes_on(facts, read, store) else None
    return start, end


def _goes_on(facts: KernelFacts, read: Access, store: Access) -> bool:
    """Whether each later round fills the next stretch, and runs whenever the test of that round lets it."""
    frame, footprint = store.event.frame, facts.footprints(store)
    if not frame.summary or frame in read.event.frame.outwards():
        return False
    count, blocks = frame.summary.rounds.count, frame.loop.blocks
    if footprint.factors != {count: footprint.high - footprint.low}:
        return False
    exits = [block for block in blocks if not blocks.issuperset(block.successors)]
    tests = [test for test in tests_in(store.guard) if test.flags & BEYOND]
    unknowns = (term for x in tests for side in x.args for term in facts.footprints.linear(side, x.bits).factors)
    is_counted = all(term is count or not term.flags & BEYOND for term in unknowns)
    return len(exits) == 1 and is_counted and all(test.op != "eq" for test in tests)


def _fills(
    facts: KernelFacts, witnesses: Witnesses, read: Access, stores: list[Access], start: int, end: float
) -> bool:
    guards, limit = facts.guards, read.object.size or _MAX_LDS_BYTES

    def lies_within(offset: Number, first: int, last: int) -> Guard:
        terms = facts.trace.terms
        return terms.compare("ule", 64, terms.binary("sub", 64, offset, first & ones(64)), max(last - first, 0))

    reading = guards.both(read.guard, lies_within(read.offset, 0, limit - read.size))
    stop = int(min(end, limit))
    if stop - start < read.size:
        return False
    if not witnesses.is_impossible(guards.without(reading, lies_within(read.offset, start, stop - read.size))):
        return False
    for store in stores:
        skipping = guards.without(guards.of_threads(store.guard.may), store.guard)
        skipping = guards.both(skipping, lies_within(store.offset, 0, limit - store.size))
        for count in facts.footprints(store).factors:
            skipping = guards.both(skipping, facts.trace.terms.compare("ult", count.bits, count, limit // store.size))
        distance = facts.trace.terms.binary("sub", 64, store.offset, read.offset)
        own = guards.both(guards.both(reading, skipping), lies_within(distance, 1 - store.size, read.size - 1))
        a, b = (Span(facts.footprints.linear(each.offset), each.size, limit) for each in (read, store))
        if not witnesses.is_impossible(own) or not witnesses.never_meet((read.guard, skipping), (a, b)):
            return False
    return True
