"""Recognises `if (*p > limit) *p = limit`, which all threads may run at once: each ends up with the same value."""

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access, MemoryEvent
from irscan.ir.model import Constant, Instruction, Value
from irscan.symbolic.model import terms_in
from irscan.symbolic.nodes import VARYING, Guard, Number, Term, flags_of

SHARED_CLAMP = "threads that clamp a value to one limit may not care who stores it first"
_EXTREMES = frozenset(["smin", "smax", "umin", "umax"])


def is_clamp(facts: KernelFacts, first: Access, second: Access) -> bool:
    """Whether the read is only compared with one limit or replaced by it, and the write stores that limit.

    That is no proof, since the comparison may also pick other values.
    """
    read, write = sorted((first, second), key=lambda each: each.event.writes)
    load, store, frame = read.event.instruction, write.event.instruction, read.event.frame
    if (load.opcode, store.opcode) != ("load", "store") or read.offset != write.offset:
        return False
    users, stored, values = facts.get(Usage).users(load), store.operands[0], facts.trace.values
    if frame is not write.event.frame or not users or not all(_ranks_or_picks(facts, user) for user in users):
        return False
    limits = [each for user in users for each in user.operands[user.opcode == "select" :] if each is not load]
    if stored not in users:
        if read.event.result() not in _sources(write.guard):
            return False
        limits.append(stored)
    if len(set(map(_identity, limits))) != 1 or not _is_shared(values.number(limits[0], frame), read.offset):
        return False
    tests = [values.condition(user, frame) for user in users if user.opcode in ("icmp", "fcmp")]
    return not any(_steers_other_writes(facts, test, store) for test in tests)


def _ranks_or_picks(facts: KernelFacts, user: Instruction) -> bool:
    if user.opcode == "call":
        return any(each.name == "operation" and each.word("name") in _EXTREMES for each in facts.sites.effects(user))
    return user.opcode in ("icmp", "fcmp", "phi", "select") and user.operands[-1].type.kind in ("int", "float")


def _identity(value: Value) -> object:
    return (value.kind, value.number, value.text) if isinstance(value, Constant) else value


def _is_shared(limit: Number, address: Number) -> bool:
    """Whether all threads that use the address, in any block, have this limit."""
    return not flags_of(limit) & VARYING and {each for each in _sources(limit) if each.grid} <= _sources(address)


def _sources(value: Number | Guard) -> set[Term]:
    """All terms that it is built from, also through loads and floating-point operations."""
    return set(terms_in([value], lambda _: False))


def _steers_other_writes(facts: KernelFacts, test: Guard, store: Instruction) -> bool:
    """As in `if (*done < step) { work(); *done = step; }`, where a late thread skips its work."""
    guards = facts.guards
    return any(
        not (guards.both(event.guard, test).may and guards.without(event.guard, test).may)
        for event in facts.trace.events
        if isinstance(event, MemoryEvent) and event.writes and event.instruction is not store
    )
