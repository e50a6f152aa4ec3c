"""Finds two threads that part at a barrier, what the absent one does next, and the data that it leaves behind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from irscan.analysis.control.partners import Partners
from irscan.analysis.control.witnesses import Witnesses
from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.buffers import Placed, is_plain, overlapping, place
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access, Barrier, Call, Event, MemoryEvent
from irscan.symbolic.arithmetic import from_bitset, lowest, to_bitset
from irscan.symbolic.nodes import Guard, Number
from irscan.symbolic.witness import NoWitness, Witness

# Stores that leavers owe and reads that meet them, compared in one kernel. Unrolled solvers have millions of pairs.
_MAX_PAIRS = 300
# Searches for inputs on which such a pair does run, for one barrier.
_MAX_SEARCHES = 4


@dataclass(frozen=True)
class Split:
    """With the inputs of `witness`, the thread `arrives` reaches the barrier and the thread `skips` does not."""

    barrier: Barrier
    absent: Guard
    """When a thread stays away although another may arrive."""
    arrives: int
    skips: int
    witness: Witness


@dataclass(frozen=True)
class OwedData:
    """The thread that arrives reads what the one that ends early writes just before, or would have written."""

    split: Split
    write: Access
    read: Access
    is_written: bool


class Divergence:
    def __init__(self, facts: KernelFacts) -> None:
        self._facts = facts
        self._guards = facts.guards
        self._witnesses = Witnesses(facts)
        self._values = GenericValues(facts.launch.threads, {})
        self._pairs_left = facts.scaled(_MAX_PAIRS)

    def split(self, barrier: Barrier) -> Split | NoWitness:
        """The threads are from different waves if possible."""
        guard, wave = barrier.guard, self._facts.launch.wave
        absent = self._guards.without(self._guards.someone(guard), guard)
        if not absent.may:
            return NoWitness.IMPOSSIBLE
        arriving, missing, best = guard.must or guard.may, absent.must or absent.may, None
        ends = [(lowest(arriving), missing.bit_length() - 1), (arriving.bit_length() - 1, lowest(missing))]
        for arrives, skips in sorted(dict.fromkeys(ends), key=lambda pair: pair[0] // wave == pair[1] // wave):
            found = self._witnesses.find([(guard, arrives), (absent, skips)])
            if isinstance(found, Witness) and not found.assumed:
                return Split(barrier, absent, arrives, skips, found)
            if isinstance(found, Witness):
                best = best or Split(barrier, absent, arrives, skips, found)
        if best:
            return best
        solved = self._witnesses.pair(guard, absent)
        return solved if isinstance(solved, NoWitness) else Split(barrier, absent, *solved.threads, solved.witness)

    @cached_property
    def _deeds(self) -> list[Event]:
        events = self._facts.trace.events
        return [x for x in events if isinstance(x, MemoryEvent | Barrier) or (isinstance(x, Call) and x.writes_global)]

    def going_on(self, split: Split) -> tuple[Split, Event] | NoWitness:
        """An access or barrier that a thread runs after it has skipped this one, on the same inputs if possible."""
        guards, firsts = self._guards, dict[Guard, Event]()
        for event in self._deeds:
            if event.index > split.barrier.index and not self._is_parting_work(split, event):
                firsts.setdefault(event.guard, event)

        def first_deed(split: Split) -> tuple[Split, Event] | None:
            model = split.witness.model(guards.threads, split.skips)
            return next(((split, x) for x in firsts.values() if split.witness.holds(x.guard, split.skips, model)), None)

        if found := first_deed(split):
            return found
        onward = reduce(guards.either, (guards.both(split.absent, guard) for guard in firsts), guards.false)
        solved = self._witnesses.pair(split.barrier.guard, onward)
        if isinstance(solved, NoWitness):
            return solved
        return first_deed(Split(split.barrier, split.absent, *solved.threads, solved.witness)) or NoWitness.NOT_FOUND

    def _is_parting_work(self, split: Split, event: Event) -> bool:
        """As the store in `if (skip) { y[i] = 0; return; }`, which those that stay never run."""
        is_global = isinstance(event, Call) or (isinstance(event, MemoryEvent) and event.space != "lds")
        return is_global and not self._guards.both(event.guard, split.barrier.guard).may

    def owed_data(self, split: Split) -> OwedData | NoWitness:
        """For threads that end before the barrier. IMPOSSIBLE means that the others need nothing of them."""
        facts, failure, searches = self._facts, NoWitness.IMPOSSIBLE, 0
        for accesses in (facts.lds_arrays | facts.written_buffers).values():
            if self._pairs_left <= 0:
                return NoWitness.NOT_FOUND
            owed, reads = self._owed(split, accesses), self._reads_after(split.barrier, accesses)
            if owed and reads and accesses[0].object.space == "lds":
                first, *others = {facts.footprints(each.access) for each in (*owed, *reads)}
                failure = (
                    failure if all(first.is_comparable(each) for each in (first, *others)) else NoWitness.NOT_FOUND
                )
            for write, read in _meeting(owed, reads):
                self._pairs_left -= 1
                if self._pairs_left < 0 or searches >= _MAX_SEARCHES:
                    return NoWitness.NOT_FOUND
                found = self._read_from_leaver(split, write, read)
                if isinstance(found, OwedData):
                    return found
                if found is not NoWitness.IMPOSSIBLE:
                    failure, searches = found, searches + 1
        return failure

    def _reads_after(self, barrier: Barrier, accesses: list[Access]) -> list[Placed]:
        reads = (each for each in accesses if each.event.index > barrier.index and each.event.reads)
        return place(list({(x.offset, x.guard): x for x in reads}.values()), self._values, lambda read: read.guard.may)

    def _owed(self, split: Split, accesses: list[Access]) -> list[Placed]:
        """The stores that leavers run with no barrier of their own after them, or miss only because they leave."""
        phase_of, barrier = self._facts.phases.phase_of, split.barrier
        handed_over: dict[Number, list[Access]] = {}
        owed: dict[tuple[Number, int, int], Placed] = {}
        for write in accesses:
            if not write.event.writes or not is_plain(write):
                continue
            if phase_of(write.event) < phase_of(barrier):
                handed_over.setdefault(write.offset, []).append(write)
                continue
            if leavers := self._guards.both(write.guard, split.absent).may:
                leavers = leavers if phase_of(write.event) == phase_of(barrier) else 0
            else:
                leavers = split.absent.may & (-1 if write.guard.may == barrier.guard.may else write.guard.may)
                # What a leaver stored earlier, such as a neutral value, is there to be read.
                for other in handed_over.get(write.offset, ()):
                    leavers &= -1 if other.event.instruction is write.event.instruction else ~other.guard.may
                leavers &= write.guard.may | ~self._beyond_their_row(write)
            if leavers and (key := (write.offset, write.size, leavers)) not in owed:
                footprint = Footprint(self._values.per_thread(write.offset), write.size, leavers, {})
                owed[key] = Placed(write, footprint, self._values)
        return list(owed.values())

    def _beyond_their_row(self, write: Access) -> int:
        """The threads whose place another fills. Spare threads of a padded block would run into the next row."""
        starts = self._values.per_thread(write.offset)
        return to_bitset(np.isin(starts, starts[from_bitset(write.guard.may, len(starts))]))

    def _read_from_leaver(self, split: Split, write: Placed, read: Placed) -> OwedData | NoWitness:
        facts, guards = self._facts, self._guards
        leavers = write.footprint.partners_of(read.footprint)
        writing = guards.both(split.absent, write.access.guard)
        leaving, reading = writing if writing.may else split.absent, guards.both(read.access.guard, split.barrier.guard)
        readers = facts.get(Partners).together(reading, leaving, leavers)
        if not readers or not (readers := readers & facts.get(Usage).threads_using(read.access.event)):
            return NoWitness.IMPOSSIBLE
        reader = lowest(readers)
        found = self._witnesses.find([(leaving, int(leavers[reader])), (reading, reader)])
        if isinstance(found, NoWitness):
            return found if readers.bit_count() == 1 else NoWitness.NOT_FOUND
        parted = replace(split, arrives=reader, skips=int(leavers[reader]), witness=found)
        return OwedData(parted, write.access, read.access, bool(writing.may))


def _meeting(writes: list[Placed], reads: list[Placed]) -> Iterator[tuple[Placed, Placed]]:
    """Each store with the later reads by other threads that may share bytes with it."""
    owners = {each.footprint: each.footprint.sorted_threads for each in (*writes, *reads)}
    partners = overlapping(owners, {each.footprint for each in writes})
    for write in writes:
        if met := partners.get(write.footprint):
            later = (read for read in reads if read.access.event.index > write.access.event.index)
            yield from ((write, read) for read in later if read.footprint in met)
