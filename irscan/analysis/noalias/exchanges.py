"""Finds bytes that threads pass to each other, across a barrier, while a noalias promise on them holds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.benign import HarmfulPairs
from irscan.analysis.memory.conflicts import DATA_ADDRESS, RUN_TIME_ADDRESS, Conflict, Sampling
from irscan.analysis.memory.layouts import Relation
from irscan.analysis.noalias.runs import Run
from irscan.execution.events import (
    Access,
    Barrier,
    CompilerBarrier,
    Event,
    Fence,
    MemoryObject,
    WaveBarrier,
    access_position,
    event_position,
)
from irscan.symbolic.nodes import VARYING, Guard

TOO_MANY_PAIRS = "the function has too many pairs of accesses to compare"

# Pairs compared in one run of a function. Real exchanges show within the first hundred.
_MAX_COMPARISONS = 5_000
# Global addresses that depend on inputs in different ways are sampled, which is slow and seldom shows anything.
_MAX_INEXACT_COMPARISONS = 40
# The nearest synchronizations between two accesses, of which the strongest is named; a barrier has two fences.
_MAX_SYNCS_BETWEEN = 8
# Whether the first and the second access write, best evidence first.
_ORDERS = ((True, False), (False, True), (True, True))


@dataclass(frozen=True)
class Exchange:
    """`first` comes before `sync` and `second` after it. Without a `conflict`, `doubt` says what is unknown."""

    first: Access
    second: Access
    sync: Event
    conflict: Conflict | None = None
    doubt: str = ""
    writes_through_parameter: bool = False

    @property
    def is_at_barrier(self) -> bool:
        return isinstance(self.sync, Barrier | WaveBarrier)

    @property
    def breaks_promise(self) -> bool:
        """Whether it is shown, or written LDS spans a barrier with nothing to show that threads keep to their own."""
        # Where one array is carved into a table and tiles, only absurd sizes would let a tile's stores reach the table.
        is_likely = self.doubt == RUN_TIME_ADDRESS and self.writes_through_parameter
        return bool(self.conflict) or (self.is_at_barrier and (is_likely or self.doubt == DATA_ADDRESS))


@dataclass(frozen=True)
class _Party:
    """An access that may run while the function does, on the inputs in `when`."""

    access: Access
    when: Guard
    is_based: bool


def _synchronizations(facts: KernelFacts) -> list[Event]:
    return [each for each in facts.trace.events if isinstance(each, Barrier | WaveBarrier | Fence | CompilerBarrier)]


class Exchanges:
    """The exchanges of one run. `accesses` holds, per object, all that the kernel does to it."""

    def __init__(self, facts: KernelFacts, run: Run, accesses: dict[MemoryObject, list[Access]]) -> None:
        self._facts = facts
        self._run = run
        self._accesses = accesses
        noalias_call, every = run.noalias_call, facts.get(_synchronizations)
        start = bisect_left(every, noalias_call.index, key=event_position)
        stop = bisect_right(every, noalias_call.end, key=event_position)
        inside = list(filter(run.holds, every[start:stop]))
        self.syncs = [
            each for each in inside if facts.guards.both(facts.guards.someone(each.guard), noalias_call.guard).may
        ]
        self._comparisons = 0
        self._is_in_doubt = False

    def find(self) -> Exchange | None:
        """A shown exchange if there is one, preferably a value handed to a based load; else the strongest doubt."""
        doubts = []
        for exchange in self.all():
            if exchange.conflict:
                return exchange
            doubts.append(exchange)
        return max(doubts, key=_strength, default=None)

    def all(self, only: Iterable[Access] | None = None) -> Iterator[Exchange]:
        """With `only`, just the values that are handed to, or from, those accesses."""
        if not self.syncs:
            return
        wanted = None if only is None else set(only)
        for target in dict.fromkeys(access.object for access in self._run.accesses):
            parties = self._parties(target)
            # Of equal accesses, the first has the most barriers after it, and the last the most before it.
            firsts, lasts = self._distinct(parties, wanted), self._distinct(parties[::-1], wanted)[::-1]
            is_global = target.space == "global"
            # Outputs that are only written hand nothing over, and are far too many to compare.
            for first_writes, second_writes in _ORDERS[: 1 if wanted is not None else 2 if is_global else 3]:
                earlier = [each for each in firsts if each.access.event.writes == first_writes][::-1]
                later = [each for each in lasts if each.access.event.writes == second_writes]
                yield from self._among(earlier, later, wanted, is_global)

    def _among(
        self, earlier: list[_Party], later: list[_Party], wanted: set[Access] | None, is_global: bool
    ) -> Iterator[Exchange]:
        footprints, families = self._facts.footprints, dict[object, list[_Party]]()
        for party in earlier:
            families.setdefault(footprints(party.access).family, []).append(party)
        for second in sorted(later, key=lambda each: not each.is_based):
            family = footprints(second.access).family
            if self._is_in_doubt and footprints(second.access).flags & VARYING:
                continue
            partners = families.get(family, []) if self._is_in_doubt else earlier
            for first in partners:
                if self._comparisons > _MAX_COMPARISONS:
                    yield Exchange(first.access, second.access, self.syncs[0], doubt=TOO_MANY_PAIRS)
                    return
                is_wanted = wanted is None or first.access in wanted or second.access in wanted
                if is_wanted and (first.is_based or second.is_based) and (found := self._compare(first, second)):
                    # From here on only a proof adds anything, and only addresses of one family give one.
                    self._is_in_doubt |= is_global or (found.doubt == DATA_ADDRESS and found.is_at_barrier)
                    yield found

    def _parties(self, target: MemoryObject) -> list[_Party]:
        noalias_call, phases, based = self._run.noalias_call, self._facts.phases, set(self._run.accesses)
        listed = self._accesses.get(target, [])
        before = phases.reach(noalias_call.index, noalias_call.guard, -1)[::-1]
        inside = (range(noalias_call.index, noalias_call.end + 1), self._facts.guards.true)
        parties = []
        for stretch, when in [*before, inside, *phases.reach(noalias_call.end, noalias_call.guard, 1)]:
            start, stop = (bisect_left(listed, end, key=access_position) for end in (stretch.start, stretch.stop))
            parties += [_Party(access, when, access in based) for access in listed[start:stop]]
        return parties

    def _distinct(self, parties: list[_Party], wanted: set[Access] | None) -> list[_Party]:
        kept: dict[object, _Party] = {}
        for party in parties:
            access, event = party.access, party.access.event
            key = self._facts.footprints(access), access.guard, event.kind, event.order, party.when, party.is_based
            kept.setdefault((key, wanted is not None and access in wanted), party)
        return list(kept.values())

    def _compare(self, earlier: _Party, later: _Party) -> Exchange | None:
        facts, first, second = self._facts, earlier.access, later.access
        start = bisect_right(self.syncs, first.event.index, key=event_position)
        stop = bisect_left(self.syncs, second.event.index, key=event_position)
        if start >= stop or (first.event.order and second.event.order):
            return None
        if not facts.footprints(first).may_share_bytes(facts.footprints(second)):
            return None
        if self._is_table_before_tile(earlier, later) or self._is_table_before_tile(later, earlier):
            return None
        self._comparisons += 1
        guards = facts.guards
        when = guards.both(guards.both(earlier.when, later.when), guards.someone(second.guard))
        when = guards.both(when, guards.someone(first.guard))
        between = self._latest_syncs(start, stop, when)
        if not between:
            return None
        sync = max(between, key=lambda each: (isinstance(each, Barrier), isinstance(each, WaveBarrier)))
        if not ((earlier.is_based and later.is_based) or isinstance(sync, Barrier)):
            # A wave barrier in the caller can order its side before the call, or after it.
            noalias_call, syncs_between = self._run.noalias_call, facts.phases.wave_syncs_between
            if syncs_between(first.event, noalias_call) or syncs_between(
                facts.trace.events[noalias_call.end], second.event
            ):
                return None
        when = guards.both(when, guards.someone(sync.guard))
        is_exact = facts.footprints(first).is_comparable(facts.footprints(second))
        if first.object.space == "global" and not is_exact and self._comparisons > _MAX_INEXACT_COMPARISONS:
            return Exchange(first, second, sync, doubt=RUN_TIME_ADDRESS)
        is_written = any(each.is_based and each.access.event.writes for each in (earlier, later))
        # A size below the block's lets any tile run into its neighbour, which says nothing about one that is only read.
        sampling = Sampling.ROOMY if first.object.space != "lds" else Sampling.SHORT if is_written else Sampling.SNUG
        harmful = HarmfulPairs(facts, first, second)
        outcome = facts.conflicts.find(first, second, Relation.OTHER_THREAD, when, harmful, sampling)
        if isinstance(outcome, str) and is_exact and first.object.space == "lds":
            outcome = self._once_reached(first, second, harmful) or outcome
        if isinstance(outcome, Conflict):
            return Exchange(first, second, sync, outcome)
        return Exchange(first, second, sync, doubt=outcome, writes_through_parameter=is_written) if outcome else None

    def _latest_syncs(self, start: int, stop: int, when: Guard) -> list[Event]:
        guards, found = self._facts.guards, list[Event]()
        for position in range(stop - 1, start - 1, -1):
            if guards.both(when, guards.someone(self.syncs[position].guard)).may:
                found.append(self.syncs[position])
                if len(found) == _MAX_SYNCS_BETWEEN:
                    break
        return found

    def _is_table_before_tile(self, reader: _Party, writer: _Party) -> bool:
        """Whether the parameter reads known bytes, past which another pointer writes unless its index is negative."""
        if reader.access.event.writes or writer.is_based or reader.access.object.space != "lds":
            return False
        table, tile = self._facts.footprints(reader.access), self._facts.footprints(writer.access)
        return table.is_known and table.high <= tile.low and all(factor > 0 for factor in tile.factors.values())

    def _once_reached(self, first: Access, second: Access, harmful: HarmfulPairs) -> Conflict | None:
        """The conflict of two accesses of which it is open only when they run, as in a late iteration, not who does.

        The promise is the function's contract, so code that breaks it whenever it runs needs no inputs that lead there.
        """
        guards = self._facts.guards
        if not (guards.treats_alike(first.guard) and guards.treats_alike(second.guard)):
            return None
        first, second = (each.under(guards.of_threads(each.guard.may)) for each in (first, second))
        outcome = self._facts.conflicts.find(first, second, Relation.OTHER_THREAD, None, harmful)
        return outcome if isinstance(outcome, Conflict) else None


def _strength(doubted: Exchange) -> tuple[bool, ...]:
    return doubted.is_at_barrier, doubted.doubt == DATA_ADDRESS, doubted.writes_through_parameter
