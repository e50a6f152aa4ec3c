"""Which bytes of an LDS array have been written by the time that each read runs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.execution.events import Access, Call, MemoryEvent, MemoryObject
from irscan.symbolic.nodes import Guard


@dataclass
class Filling:
    """Sets of bytes, one bit each."""

    somehow: int = 0
    """Written on some input."""
    always: int = 0
    """Written by stores that all their threads run together, whatever the input."""
    is_hidden: bool = False
    """Whether anything has been written at an address that is not known."""
    writers: dict[object, Guard] = field(default_factory=dict)

    def add(self, facts: KernelFacts, write: Access) -> None:
        guards, filled, place = facts.guards, facts.footprints(write).byte_set, (write.offset, write.size)
        self.is_hidden |= filled < 0
        self.somehow |= max(filled, 0)
        # The two sides of `if (i < n) a[t] = x; else a[t] = 0;` make one write by every thread.
        self.writers[place] = guards.either(self.writers.get(place, guards.false), write.guard)
        if guards.treats_alike(self.writers[place]):
            self.always |= max(filled, 0)

    def is_own(self, facts: KernelFacts, read: Access) -> bool:
        """Whether every thread that runs the read has written these very bytes."""
        return not facts.guards.without(read.guard, self.writers.get((read.offset, read.size), facts.guards.false)).may


def _fills(event: MemoryEvent) -> bool:
    """An exchange does, and a call may; an atomic that adds to garbage leaves garbage."""
    return event.kind == "write" or (
        event.writes and (event.instruction.opcode == "call" or "xchg" in event.instruction.keywords)
    )


def is_ever_filled(facts: KernelFacts, array: MemoryObject) -> bool:
    return any(_fills(each.event) for each in facts.lds_arrays[array])


def reads_with_filling(facts: KernelFacts) -> Iterator[tuple[Access, Filling]]:
    """Each read of a known array. The `Filling` that comes with it holds only until the next one."""
    phases, nowhere = facts.phases, facts.trace.values.algebra.some_lds
    is_hidden = any(each.event.writes for each in facts.lds_arrays.get(nowhere, ()))
    is_hidden |= any(isinstance(event, Call) and event.is_unknown for event in facts.trace.events)
    # Where waves have different roles, the trace's order is not that of time.
    is_ordered = not phases.partial and not phases.has_divergent_barrier
    for array, accesses in facts.lds_arrays.items():
        writes, filling = [each for each in accesses[::-1] if _fills(each.event)], Filling(is_hidden=is_hidden)
        for read in accesses if array is not nowhere else ():
            if not _fills(read.event) and read.event.size is not None:
                # A write later in the same phase is a race, and reported as one.
                while writes and (not is_ordered or phases.phase_of(writes[-1].event) <= phases.phase_of(read.event)):
                    filling.add(facts, writes.pop())
                yield read, filling
