"""A set of paths that an analysis need not tell apart, and how two such sets become one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

from irscan.machine import intervals
from irscan.machine.conditions import (
    Facts,
    Knowledge,
    any_of,
    contradiction,
    differences,
    implies,
    possible,
    shared_facts,
)
from irscan.machine.instructions import Instruction
from irscan.machine.registers import SCC, VGPR
from irscan.machine.values import BY_LANE, BY_WAVE, LOST, MERGED, Choice, Term, Value, Values, flags_of

# So often may the range of a loop's value grow before it is given up.
_MAX_WIDENINGS = 3
_NOTHING_KNOWN = Knowledge(({},))


class Doubt(IntEnum):
    """Why a path may be impossible, mildest first."""

    NONE = 0
    DATA = 1
    """It needs certain data in memory."""
    MERGED = 2
    """It takes a branch that may go together with an earlier one."""
    UNPROVEN = 3
    """No inputs were found for it, or it turns on a value that was lost in a loop."""


class Turn(NamedTuple):
    branch: Instruction
    is_taken: bool


@dataclass(frozen=True, slots=True, eq=False)
class Trail:
    """The branches on a path that could have gone the other way."""

    turn: Turn
    before: "Trail | None"


@dataclass(frozen=True, slots=True, eq=False)
class Paths:
    registers: dict[int, Value]
    knowledge: Knowledge = _NOTHING_KNOWN
    doubts: frozenset[tuple[Doubt, Turn]] = frozenset()
    trail: Trail | None = None
    """One of the least doubtful among them."""
    is_scattered: bool = False
    """The waves may have parted at a branch on an unknown value, so not all of them need be here."""

    @property
    def facts(self) -> Facts:
        return self.knowledge.facts

    @property
    def doubt(self) -> Doubt:
        return max((doubt for doubt, _ in self.doubts), default=Doubt.NONE)

    def says_the_same_as(self, other: "Paths") -> bool:
        mine = (self.registers, self.knowledge, self.doubt, self.is_scattered)
        return mine == (other.registers, other.knowledge, other.doubt, other.is_scattered)


def merge(values: Values, first: Paths, second: Paths, identity: Hashable) -> Paths:
    """A register that differs becomes a choice on whatever sent the two their ways."""
    registers, gate = {}, None
    for register, mine in first.registers.items():
        if (theirs := second.registers.get(register, mine)) != mine:
            gate = _gate(values, first, second, identity) if gate is None else gate
            mine = values.either(gate, mine, theirs)
        registers[register] = mine
    ours, others = first.knowledge, second.knowledge
    knowledge = any_of((*ours.alternatives, *others.alternatives), ours.blurred | others.blurred)
    return _combined(second.registers | registers, knowledge, first, second)


def _gate(values: Values, first: Paths, second: Paths, identity: Hashable) -> Value:
    """1 on the first paths and 0 on the second."""
    if value := contradiction(first.facts, second.facts):
        return values.within(value, first.facts[value])
    flags = MERGED | (BY_WAVE if first.is_scattered or second.is_scattered else 0)
    return values.within(values.symbol(identity, flags), intervals.span(1, intervals.WORD))


def _combined(registers: dict[int, Value], knowledge: Knowledge, first: Paths, second: Paths) -> Paths:
    surer, other = sorted((first, second), key=lambda paths: paths.doubt)
    # Where both ways of a doubtful branch lead here, it does not matter which was taken.
    is_rejoined = any((doubt, Turn(branch, not taken)) in other.doubts for doubt, (branch, taken) in surer.doubts)
    doubts = surer.doubts & other.doubts if is_rejoined else surer.doubts
    trail = surer.trail
    if trail and other.trail and trail.before is other.trail.before:
        trail = trail.before
    return Paths(registers, knowledge, doubts, trail, first.is_scattered or second.is_scattered)


class LoopHead:
    """What holds at the start of every later iteration. It only ever grows more general, so the search ends."""

    def __init__(self, values: Values, identity: Hashable) -> None:
        self._values = values
        self._identity = identity
        self._own: set[Term] = set()
        self._rounds = 0

    def widen(self, before: Paths, arriving: Sequence[Paths]) -> Paths:
        every = [before, *arriving]
        self._rounds += 1
        lasting, facts = self._lasting(before, arriving), {}
        registers: dict[int, Value] = {}
        summaries: dict[tuple[Value, ...], Value] = {}
        for register, old in sorted(before.registers.items()):
            seen = tuple(paths.registers.get(register, old) for paths in every)
            if len(set(seen)) == 1 and not self._is_summary(old):
                registers[register] = old
            elif register == SCC:
                unknown = self._summary(register, seen)
                registers[register] = self._values.within(unknown, intervals.span(1, intervals.WORD))
            else:
                if seen not in summaries:
                    summaries[seen] = summary = self._summary(register, seen)
                    ranges = [possible(value, paths.facts) for value, paths in zip(seen, every, strict=True)]
                    numbers = reduce(intervals.union, ranges)
                    if numbers != intervals.EVERYTHING and (self._rounds <= _MAX_WIDENINGS or numbers == ranges[0]):
                        facts[summary] = numbers
                registers[register] = summaries[seen]
        knowledge = Knowledge(tuple(each | facts for each in lasting.alternatives), lasting.blurred)
        return reduce(lambda first, second: _combined(registers, knowledge, first, second), every)

    def _lasting(self, before: Paths, arriving: Sequence[Paths]) -> Knowledge:
        """What is still known of the values from outside the loop."""
        blurred = before.knowledge.blurred
        old = [{key: each[key] for key in each if key not in self._own} for each in before.knowledge.alternatives]
        new = [each for paths in arriving for each in paths.knowledge.alternatives]
        if all(any(implies(each, other) for other in old) for each in new):
            return Knowledge(tuple(old), blurred)
        facts = reduce(shared_facts, (*old, *new))
        if self._rounds > _MAX_WIDENINGS:
            facts = {value: numbers for value, numbers in facts.items() if numbers == old[0][value]}
        return Knowledge((facts,), blurred.union(*(differences(each, facts) for each in old)))

    def _is_summary(self, value: Value) -> bool:
        return (value.test.subject if isinstance(value, Choice) else value) in self._own

    def _summary(self, register: int, seen: tuple[Value, ...]) -> Term:
        flags = reduce(int.__or__, map(flags_of, seen), LOST)
        summary = self._values.symbol((self._identity, register), flags if register >= VGPR else flags & ~BY_LANE)
        self._own.add(summary)
        return summary
