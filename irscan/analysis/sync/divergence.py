"""Finds two threads that part at a barrier, what the absent one does next, and the data that it leaves behind."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from irscan.analysis.control.partners import Partners
from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.global_memory.buffers import Placed, is_plain, place
from irscan.analysis.memory.footprint import Footprint, Relation
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access, Barrier, Call, Event, MemoryEvent
from irscan.symbolic.arithmetic import lowest
from irscan.symbolic.nodes import BEYOND, VARYING, Guard, Number
from irscan.symbolic.witness import NoWitness, Witness, find_witness, worse

# Pairs of threads that are tried at one barrier. An answer mostly comes from the first two.
_MAX_SEARCHES = 8
# Searches for inputs on which an absent thread goes on, or its data is read. One that fails costs tens of milliseconds.
_MAX_FAILURES = 3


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


def find_split(facts: KernelFacts, barrier: Barrier) -> Split | NoWitness:
    """The threads are from different waves if possible."""
    guards, guard = facts.guards, barrier.guard
    absent = guards.without(guards.someone(guard), guard)
    if not absent.may:
        return NoWitness.IMPOSSIBLE
    pairs = [(a, b) for a, b in dict.fromkeys(_telling_pairs(facts, guard, absent)) if a != b]
    # Threads that agree on an inequality at its extremes agree on it throughout; not so on an equality.
    has_equality = any(test.op == "eq" and test.flags & VARYING for test in tests_in(guard))
    failure = NoWitness.NOT_FOUND if has_equality or len(pairs) > _MAX_SEARCHES else NoWitness.IMPOSSIBLE
    best = None
    for arrives, skips in pairs[:_MAX_SEARCHES]:
        found = find_witness(guards, [(guard, arrives), (absent, skips)])
        if not isinstance(found, Witness):
            failure = worse(failure, found)
        elif not found.assumed:
            return Split(barrier, absent, arrives, skips, found)
        elif best:
            break
        else:
            best = Split(barrier, absent, arrives, skips, found)
    return best or (NoWitness.BEYOND if failure is NoWitness.IMPOSSIBLE and guard.flags & BEYOND else failure)


def _telling_pairs(facts: KernelFacts, guard: Guard, absent: Guard) -> Iterator[tuple[int, int]]:
    """The first and last threads, then for each test and each set of threads in the guard those that differ most."""
    wave, arriving, missing = facts.launch.wave, guard.must or guard.may, absent.must or absent.may
    ends = [(lowest(arriving), missing.bit_length() - 1), (arriving.bit_length() - 1, lowest(missing))]
    yield from sorted(ends, key=lambda pair: pair[0] // wave == pair[1] // wave)
    values = GenericValues(facts.launch.threads, {})
    for test in sorted(tests_in(guard), key=lambda each: each.serial):
        if test.flags & VARYING:
            distances = values.difference(test) - values.difference(test)[0]
            low, high = int(distances.argmin()), len(distances) - 1 - int(distances[::-1].argmax())
            yield from ((low, high), (high, low))
    for threads in sorted(_thread_sets(guard) - {0, facts.guards.everyone}):
        yield lowest(threads), lowest(~threads)


def _thread_sets(guard: Guard) -> set[int]:
    seen, pending = {guard}, [guard]
    while pending:
        if not (node := pending.pop()).is_known:
            pending += {node.high, node.low} - seen
            seen |= {node.high, node.low}
    return {node.may for node in seen if node.is_known}


def going_on(facts: KernelFacts, split: Split) -> tuple[Split, Event] | NoWitness:
    """An access or barrier that a thread runs after it has skipped this one, on the same inputs if possible."""
    guards, skips = facts.guards, split.skips
    deeds = [event for event in facts.trace.events[split.barrier.index + 1 :] if _is_deed(event)]
    model = split.witness.model(facts.launch.threads, skips)
    if deed := next((event for event in deeds if split.witness.holds(event.guard, skips, model)), None):
        return split, deed
    partners, onward = facts.get(Partners), dict[Guard, Event]()
    for event in deeds:
        onward.setdefault(guards.both(split.absent, event.guard), event)
    partner = np.full(facts.launch.threads, split.arrives)
    onward = {
        guard: event for guard, event in onward.items() if guard.may and partners.together(guard, guards.true, partner)
    }
    for guard, event in list(onward.items())[:_MAX_FAILURES]:
        thread = skips if guard.may >> skips & 1 else guard.may.bit_length() - 1
        found = find_witness(guards, [(split.barrier.guard, split.arrives), (guard, thread)])
        if isinstance(found, Witness):
            return replace(split, skips=thread, witness=found), event
    return NoWitness.NOT_FOUND if onward else NoWitness.IMPOSSIBLE


def _is_deed(event: Event) -> bool:
    return isinstance(event, MemoryEvent | Barrier) or (isinstance(event, Call) and event.writes_global)


def owed_data(facts: KernelFacts, split: Split) -> OwedData | NoWitness:
    """For threads that end before the barrier. IMPOSSIBLE means that the others need nothing of them."""
    guards, failure, searches = facts.guards, NoWitness.IMPOSSIBLE, 0
    for write, read in _candidates(facts, split):
        if read.access.object.space == "lds" and not facts.footprints(write.access).is_comparable(
            facts.footprints(read.access)
        ):
            failure = NoWitness.NOT_FOUND
        leavers = np.full(facts.launch.threads, -1)
        for leaver, reader in write.footprint.meetings(read.footprint, Relation.OTHER_THREAD, facts.launch.wave):
            leavers[reader] = leaver
        if leavers.max() < 0:
            continue
        writing, reading = (
            guards.both(split.absent, write.access.guard),
            guards.both(read.access.guard, split.barrier.guard),
        )
        readers = facts.get(Partners).together(reading, writing if writing.may else split.absent, leavers)
        if readers := readers and readers & facts.get(Usage).threads_using(read.access.event):
            if (searches := searches + 1) > _MAX_FAILURES:
                return NoWitness.NOT_FOUND
            reader = lowest(readers)
            leaver = int(leavers[reader])
            found = find_witness(guards, [(writing if writing.may else split.absent, leaver), (reading, reader)])
            if isinstance(found, Witness):
                parted = replace(split, arrives=reader, skips=leaver, witness=found)
                return OwedData(parted, write.access, read.access, bool(writing.may))
            failure = worse(failure, found if readers.bit_count() == 1 else NoWitness.NOT_FOUND)
    return failure


def _candidates(facts: KernelFacts, split: Split) -> Iterator[tuple[Placed, Placed]]:
    """Each store that the leavers owe, placed for them, with each later read of its array by those that stay."""
    values, barrier = GenericValues(facts.launch.threads, {}), split.barrier
    for accesses in (facts.lds_arrays | facts.written_buffers).values():
        writes = [each for each in accesses if each.event.writes and is_plain(each)]
        owed: dict[tuple[Number, int, int], Access] = {}
        for write in writes:
            if threads := _owing(facts, split, write, writes):
                owed.setdefault((write.offset, write.size, threads), write)
        for (_, _, threads), write in owed.items():
            placed = Placed(write, Footprint(values.per_thread(write.offset), write.size, threads, {}), values)
            after = max(barrier.index, write.event.index)
            reads = {
                (each.offset, each.guard): each for each in accesses if each.event.index > after and each.event.reads
            }
            for read in place(list(reads.values()), values, lambda guard: guard.may):
                yield placed, read


def _owing(facts: KernelFacts, split: Split, write: Access, writes: list[Access]) -> int:
    """The leavers that run this store with no barrier of their own after it, or miss it only because they leave."""
    guards, phase_of, barrier = facts.guards, facts.phases.phase_of, split.barrier
    if writing := guards.both(write.guard, split.absent).may:
        return writing if phase_of(write.event) == phase_of(barrier) else 0
    if write.event.index < barrier.index and phase_of(write.event) != phase_of(barrier):
        return 0
    leavers = split.absent.may if write.guard.may == barrier.guard.may else split.absent.may & write.guard.may
    # What a leaver stored earlier, such as a neutral value, is there to be read.
    earlier = (each for each in writes if phase_of(each.event) < phase_of(barrier))
    for other in earlier:
        if other.offset == write.offset and other.event.instruction is not write.event.instruction:
            leavers &= ~other.guard.may
    return leavers
