"""The accesses to each buffer that a kernel writes, which of them can meet, and whether a meeting does harm."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irscan.analysis.control.paths import tests_in
from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.benign import stored_by, stores_back
from irscan.analysis.memory.clamps import SHARED_CLAMP, is_clamp
from irscan.analysis.memory.footprint import Footprint
from irscan.analysis.memory.generic import GenericValues
from irscan.analysis.memory.layouts import Integers
from irscan.analysis.memory.usage import Usage
from irscan.execution.events import Access, MemoryEvent
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.guards import Guards
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, CROSS, DATA, VARYING, Guard, Number, Term, flags_of

# Known addresses among which one access may pick. More come only from deep in a loop whose step depends on data.
_MAX_PICKS = 6


def is_plain(access: Access) -> bool:
    return not access.event.order and not access.event.is_volatile


class Buffer:
    """`accesses` are in the order of the trace."""

    def __init__(self, facts: KernelFacts, accesses: Sequence[Access]) -> None:
        self._facts = facts
        self.object = accesses[0].object
        self.accesses = [pick for each in accesses if each.event.size is not None for pick in self._picks(each)]

    def _picks(self, access: Access) -> Iterator[Access]:
        """Splits `base + (c ? 4 : 8)`, which a counter with a variable step gives, into one access for each side."""
        terms, guards = self._facts.trace.terms, self._facts.guards
        factors = self._facts.footprints.linear(access.offset).factors
        choices = [term for term in factors if term.op == "select" and term.choices and not term.flags & VARYING]
        if len(choices) != 1 or choices[0].choices > _MAX_PICKS:
            yield access
            return
        choice = choices[0]
        for arm, when in _arms(guards, choice).items():
            if (guard := guards.both(access.guard, when)).may:
                wide_arm, wide_choice = (terms.cast("sext", choice.bits, 64, each) for each in (arm, choice))
                offset = terms.binary("sub", 64, access.offset, self._scaled(wide_choice, factors[choice]))
                offset = terms.binary("add", 64, offset, self._scaled(wide_arm, factors[choice]))
                yield access.with_place(guard, offset)

    def _scaled(self, value: Number, factor: int) -> Number:
        return self._facts.trace.terms.binary("mul", 64, value, factor & ones(64))

    @cached_property
    def lengths(self) -> list[Term]:
        """The one input, if any, that both limits the threads and goes into addresses: `if (t < n) x[n - 1 - t]`.

        Unlike a stride, it can have any value. Two of them may be related in ways that only callers know.
        """
        inputs = [each for each in inputs_of(*(each.offset for each in self.accesses)) if not each.grid]
        if not inputs:
            return []
        limits = set[Term]().union(*map(thread_limits, {each.guard for each in self.accesses}))
        lengths = [each for each in inputs if each in limits]
        return lengths if len(lengths) == 1 and not inputs_of(*lengths[0].args) else []

    @cached_property
    def _last_atomics(self) -> dict[Number, MemoryEvent]:
        return {each.offset: each.event for each in self.accesses if each.event.writes and not is_plain(each)}

    def _atomic_after(self, first: Access, second: Access) -> MemoryEvent | None:
        """Where a plain read meets an atomic: the atomic that the reader itself makes on that address later."""
        plain = [each for each in (first, second) if is_plain(each)]
        if len(plain) != 1 or plain[0].event.writes:
            return None
        later = self._last_atomics.get(plain[0].offset)
        return later if later and later.index > plain[0].event.index else None

    def may_collide(self, first: Access, second: Access) -> bool:
        """Whether the kinds of the two accesses make a meeting a race. A compare-and-swap checks what was read."""
        if not (first.event.writes or second.event.writes) or not (is_plain(first) or is_plain(second)):
            return False
        atomic = self._atomic_after(first, second)
        return atomic is None or atomic.operation != "compare"

    def idiom(self, first: Access, second: Access) -> str:
        """Why two accesses that race may be meant to; empty if nothing suggests it."""
        if self._atomic_after(first, second):
            return "a read before an atomic on its address may only be meant to save that atomic"
        writes = [each for each in (first, second) if each.event.writes]
        if len(writes) == 1 and is_plain(writes[0]) and _raises_flag(writes[0]):
            return "a flag that data raises may only be read to save work"
        return SHARED_CLAMP if is_clamp(self._facts, first, second) else ""


def _arms(guards: Guards, value: Number) -> dict[Number, Guard]:
    """Each value of a choice, with when it is picked."""
    if isinstance(value, int) or value.op != "select":
        return {value: guards.true}
    condition, then, otherwise = value.args
    ours, theirs = _arms(guards, then), _arms(guards, otherwise)
    return {
        arm: guards.choose(condition, ours.get(arm, guards.false), theirs.get(arm, guards.false))
        for arm in ours | theirs
    }


def _raises_flag(write: Access) -> bool:
    """As in `if (key == wanted) *found = 1`, which others read only to save work."""
    is_found_by_data = any(test.flags & DATA and test.flags & VARYING for test in tests_in(write.guard))
    if not is_found_by_data or flags_of(write.offset) & VARYING:
        return False
    return isinstance(write.event.stored(), int)


def thread_limits(guard: Guard) -> set[Term]:
    """The inputs that are compared with something that differs between threads."""
    tests = (test for test in tests_in(guard) if test.flags & VARYING and not test.flags & DATA)
    return set(inputs_of(*(side for test in tests for side in test.args if not flags_of(side) & VARYING)))


def buffers(facts: KernelFacts) -> list[Buffer]:
    """Those with a plain access."""
    if facts.only_atomics_share_buffers:
        return []
    return [Buffer(facts, accesses) for accesses in facts.written_buffers.values() if any(map(is_plain, accesses))]


@dataclass(frozen=True)
class Placed:
    """An access, and its bytes under one choice of generic values."""

    access: Access
    footprint: Footprint
    values: GenericValues


def place(accesses: Sequence[Access], values: GenericValues, threads: Callable[[Access], int]) -> list[Placed]:
    """Accesses with the same address and threads share one footprint."""
    footprints: dict[tuple[Number, int, int], Footprint] = {}
    placed = []
    for access in accesses:
        if active := threads(access):
            key = access.offset, access.size, active
            if key not in footprints:
                footprints[key] = Footprint(values.per_thread(access.offset), access.size, active, {})
            placed.append(Placed(access, footprints[key], values))
    return placed


def overlapping(owners: Mapping[Footprint, Integers], written: set[Footprint]) -> dict[Footprint, set[Footprint]]:
    """For each footprint, those that may share bytes with it, where one is written and the bytes have two owners.

    `owners` goes with each footprint's `sorted_starts`. One sort does for all, since most kernels have no such pair.
    """
    footprints = list(owners)
    if not written:
        return {}
    counts = [len(each.sorted_starts) for each in footprints]
    starts = np.concatenate([each.sorted_starts for each in footprints])
    order = starts.argsort(kind="stable")
    starts, numbers = starts[order], np.repeat(np.arange(len(footprints)), counts)[order]
    ends = np.maximum.accumulate(starts + np.array([each.size for each in footprints])[numbers])
    firsts = np.flatnonzero(np.concatenate(([True], starts[1:] >= ends[:-1])))
    owner = np.concatenate(list(owners.values()))[order]
    is_contested = np.minimum.reduceat(owner, firsts) != np.maximum.reduceat(owner, firsts)
    is_contested &= np.logical_or.reduceat(np.array([each in written for each in footprints])[numbers], firsts)
    limits, listed = [*firsts.tolist(), len(starts)], numbers.tolist() if is_contested.any() else []
    groups = {frozenset(listed[limits[n] : limits[n + 1]]) for n in np.flatnonzero(is_contested).tolist()}
    partners: dict[Footprint, set[Footprint]] = {}
    for group in groups:
        members = {footprints[number] for number in group}
        for member in members:
            partners.setdefault(member, set()).update(members if member in written else members & written)
    return partners


class Harm:
    """For threads of two blocks: passes over a value stored twice, stored back as it was read, or read and dropped."""

    def __init__(self, facts: KernelFacts, first: Placed, second: Placed) -> None:
        self._facts = facts
        self._first = first
        self._second = second

    def __call__(self, ours: int, theirs: int) -> bool:
        return self._matters(ours, theirs)

    @property
    def may_store_alike(self) -> bool:
        """Whether both store values that the analysis cannot compare, such as the results of shuffles."""
        events = self._first.access.event, self._second.access.event
        if any(event.kind != "write" for event in events):
            return False
        values = [stored_by(event) for event in events]
        return any(each is None or flags_of(each) & (CROSS | BEYOND) for each in values)

    @cached_property
    def _matters(self) -> Callable[[int, int], bool]:
        first, second = self._first.access, self._second.access
        a, b = self._first.footprint.starts, self._second.footprint.starts
        is_aligned = first.size == second.size
        if first.event.writes and second.event.writes:
            old, new = (
                self._values(self._first, stored_by(first.event)),
                self._values(self._second, stored_by(second.event)),
            )
            if old is None or new is None:
                return lambda _, __: True
            return lambda i, j: old[i] != new[j] or not (old[i] == 0 or (is_aligned and a[i] == b[j]))
        if second.event.writes:
            users = self._facts.get(Usage).threads_using(first.event)
            if stores_back(first, second):
                return lambda i, j: bool(a[i] != b[j])
            return lambda i, _: bool(users >> i & 1)
        users = self._facts.get(Usage).threads_using(second.event)
        # A reader that has itself just stored the same value there gets that value whoever comes last.
        repeaters = ~self._facts.guards.without(second.guard, first.guard).may
        value = stored_by(first.event) if users & repeaters else None
        ours, theirs = self._values(self._first, value), self._values(self._second, value)
        if ours is None or theirs is None:
            return lambda _, j: bool(users >> j & 1)
        own = self._second.values.per_thread(first.offset)
        return lambda i, j: (
            bool(users >> j & 1) and not (repeaters >> j & 1 and own[j] == a[i] and ours[i] == theirs[j])
        )

    @staticmethod
    def _values(side: Placed, value: Number | None) -> list[int] | None:
        numbers: list[int] | None = None if value is None else side.values.per_thread(value).tolist()
        return numbers
