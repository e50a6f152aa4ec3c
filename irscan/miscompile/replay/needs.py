"""Finds out whether a thread has any use for what it loads. A compiler may drop a load whose value is not needed."""

from collections.abc import Collection, Iterator

from irscan.execution.events import Barrier, Call, Event, MemoryEvent
from irscan.miscompile.replay.machine import Replay
from irscan.miscompile.replay.memory import Loaded
from irscan.symbolic.nodes import Guard, Number, Term


def needed_loads(run: Replay, unread: Collection[str]) -> list[tuple[Loaded, int]]:
    """Each unknown scalar on which something that a thread does depends, with those threads as a bit set.

    Writes to the LDS arrays in `unread` do not count, since the compiler is free to drop them too.
    """
    needs: dict[Term | Guard, int] = {}
    pending = [use for event in run.events for use in _uses(run, event, unread)]
    if run.last_barrier:
        pending.append((run.last_barrier, run.last_barrier.may))
    while pending:
        node, threads = pending.pop()
        if isinstance(node, int) or not (threads := threads & ~needs.get(node, 0)):
            continue
        needs[node] = needs.get(node, 0) | threads
        if isinstance(node, Guard):
            if threads := threads & node.may & ~node.must:
                pending += ((node.atom, threads), (node.high, threads), (node.low, threads))
        elif node.op == "select":
            condition, then, otherwise = node.args
            pending += ((condition, threads), (then, threads & condition.may), (otherwise, threads & ~condition.must))
        else:
            pending += ((argument, threads) for argument in node.args)
    return [(loaded, needs[term]) for term, loaded in run.machine.simulated.unknown_loads.items() if term in needs]


def _uses(run: Replay, event: Event, unread: Collection[str]) -> Iterator[tuple[Number | Guard, int]]:
    machine, site, threads = run.machine, event.instruction, event.guard.may
    if isinstance(event, MemoryEvent) and event.writes:
        touches = [touch for touch in machine.touches_of(event) if touch.key not in unread]
        for touch in touches:
            yield touch.access.guard, threads
            yield touch.access.offset, threads
        if touches:
            yield from ((value, threads) for _, _, value in machine.simulated.pieces(event))
        if touches and site.opcode in ("atomicrmw", "cmpxchg"):
            yield from ((machine.number(operand, event.frame), threads) for operand in site.operands[1:])
    elif isinstance(event, Barrier):
        yield event.guard, threads
    elif isinstance(event, Call) and event.writes_global:
        yield event.guard, threads
        yield from ((machine.number(operand, run.frames[event]), threads) for operand in site.operands)
