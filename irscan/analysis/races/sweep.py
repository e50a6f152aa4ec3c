"""Sweeps a trace for the pairs of LDS accesses that no synchronization need lie between."""

from collections.abc import Callable, Iterator, Sequence

from irscan.analysis.memory.footprint import Footprint, Footprints
from irscan.analysis.sync.schedule import Loop, Step, Sync
from irscan.execution.events import Access, MemoryObject
from irscan.symbolic.nodes import Guard
from irscan.symbolic.substitution import Substitution
from irscan.symbolic.terms import Terms


class _Side:
    """The reads, or the writes, of one array in one stretch, by outline and by whether they are atomic."""

    def __init__(self) -> None:
        self.groups: dict[tuple[Footprint, bool], list[Access]] = {}
        self.byte_set = 0


class _Stretch:
    """The accesses between two synchronizations."""

    def __init__(self, unparted: Guard, signalled: Guard, accesses: list[Access]) -> None:
        self.unparted = unparted
        """When a thread has completed none since."""
        self.signalled = signalled
        self.accesses = accesses
        self.reads: dict[MemoryObject, _Side] = {}
        self.writes: dict[MemoryObject, _Side] = {}
        self.indexed = 0
        """How many of `accesses` are in `reads` and `writes`."""


class Rivals:
    """Earlier accesses whose footprints have one outline, latest last.

    Nothing parts them from a later one where `unparted` holds for both threads.
    """

    __slots__ = ("accesses", "footprint", "unparted")

    def __init__(self, footprint: Footprint, accesses: list[Access], unparted: Guard) -> None:
        self.footprint = footprint
        self.accesses = accesses
        self.unparted = unparted


Visitor = Callable[[Access, Iterator[Rivals]], None]


def rebuilt(access: Access, substitution: Substitution) -> Access:
    return access.with_place(substitution.guard(access.guard), substitution.number(access.offset))


class Sweep:
    """A summary round is taken as any one of the later rounds, and as the last for the code after its loop.

    What the rounds before it leave unparted comes in as a copy of it with other unknowns.
    """

    def __init__(self, terms: Terms, footprints: Footprints, visit: Visitor | None) -> None:
        self._terms = terms
        self._guards = terms.guards
        self._footprints = footprints
        self._visit = visit
        self._stretches = [self._new_stretch()]
        self._start: _Stretch | None = None
        self._within_reach: dict[Guard, list[_Stretch]] = {}

    def _new_stretch(self) -> _Stretch:
        return _Stretch(self._guards.true, self._guards.false, [])

    def run(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Access):
                if self._visit:
                    self._visit(step, self._rivals(step))
                self._stretches[-1].accesses.append(step)
            elif isinstance(step, Sync):
                self._pass(step)
            elif step.synchronizes:
                self._run_phased_loop(step)
            else:
                self._run_free_loop(step)

    def _pass(self, sync: Sync) -> None:
        guards = self._guards
        for stretch in self._stretches:
            if sync.signals:
                stretch.signalled = guards.either(stretch.signalled, sync.guard)
            if sync.waits:
                passed = sync.guard if sync.signals else guards.both(sync.guard, stretch.signalled)
                stretch.unparted = guards.without(stretch.unparted, passed)
        self._cut()

    def _cut(self) -> None:
        """Drops what can no longer race, and starts a new stretch."""
        self._stretches = [each for each in self._stretches if each is self._start or self._is_alive(each)]
        self._stretches.append(self._new_stretch())
        self._within_reach = {}

    def _is_alive(self, stretch: _Stretch) -> bool:
        guards, unparted = self._guards, stretch.unparted
        if unparted is guards.false:
            return False
        return any(guards.both(unparted, access.guard) is not guards.false for access in stretch.accesses)

    def _run_free_loop(self, loop: Loop) -> None:
        """With no synchronization in it, threads may be in any two rounds at once."""
        rounds, accesses = loop.rounds, list(loop.accesses())
        if self._visit and (written := {access.object for access in accesses if access.event.writes}):
            other = rounds.any_other_round()
            self._stretches[-1].accesses += [rebuilt(each, other) for each in accesses if each.object in written]
        self.run(loop.steps)

    def _run_phased_loop(self, loop: Loop) -> None:
        guards, terms, rounds = self._guards, self._terms, loop.rounds
        left_over, idle = self._left_by_one_round(loop)
        is_first = terms.compare("eq", 32, rounds.count, 0)
        if idle.may:
            idle = rounds.another_round(rounds.other_count()).guard(idle)
        for stretch in self._stretches:
            stretch.unparted = guards.both(stretch.unparted, guards.either(is_first, idle))
        count = before = terms.binary("sub", 32, rounds.count, 1)
        is_earlier = guards.negate(is_first)
        if idle.may:
            count = rounds.other_count()
            is_unparted = guards.either(terms.compare("eq", 32, count, before), idle)
            is_earlier = guards.both(terms.compare("ult", 32, count, rounds.count), is_unparted)
        earlier = rounds.another_round(count)
        for stretch in left_over:
            unparted = guards.both(earlier.guard(stretch.unparted), is_earlier)
            accesses = [rebuilt(access, earlier) for access in stretch.accesses]
            self._stretches.append(_Stretch(unparted, earlier.guard(stretch.signalled), accesses))
        self._cut()
        self.run(loop.steps)
        self._restrict(guards.negate(rounds.going_on))

    def _restrict(self, guard: Guard) -> None:
        for stretch in self._stretches:
            stretch.unparted = self._guards.both(stretch.unparted, guard)
        self._cut()

    def _left_by_one_round(self, loop: Loop) -> tuple[list[_Stretch], Guard]:
        """What a round hands to the next unparted, and when it goes on without having synchronized at all."""
        alone = Sweep(self._terms, self._footprints, None)
        start = alone._start = alone._stretches[0]
        alone._cut()
        alone.run(loop.steps)
        alone._restrict(loop.rounds.going_on)
        return [each for each in alone._stretches if each.accesses], start.unparted

    def _rivals(self, access: Access) -> Iterator[Rivals]:
        """The earlier accesses that might race with this one, latest first."""
        event = access.event
        own, is_atomic, writes = self._footprints(access), bool(event.order), event.writes
        for stretch in self._reached_by(access.guard):
            if stretch.indexed < len(stretch.accesses):
                self._index(stretch)
            for side in (stretch.writes.get(access.object), stretch.reads.get(access.object) if writes else None):
                if side and (not own.is_known or side.byte_set & own.byte_set):
                    for (footprint, was_atomic), earlier in reversed(side.groups.items()):
                        if footprint.may_share_bytes(own) and not (is_atomic and was_atomic):
                            yield Rivals(footprint, earlier, stretch.unparted)

    def _reached_by(self, guard: Guard) -> list[_Stretch]:
        """The stretches that no synchronization need part from an access with this guard, latest first."""
        reached = self._within_reach.get(guard)
        if reached is None:
            reached = [each for each in reversed(self._stretches) if self._guards.both(each.unparted, guard).may]
            self._within_reach[guard] = reached
        return reached

    def _index(self, stretch: _Stretch) -> None:
        for access in stretch.accesses[stretch.indexed :]:
            footprint, sides = self._footprints(access), stretch.writes if access.event.writes else stretch.reads
            side = sides.get(access.object)
            if side is None:
                side = sides[access.object] = _Side()
            key = footprint.outline, bool(access.event.order)
            group = side.groups[key] = side.groups.pop(key, [])
            group.append(access)
            side.byte_set |= footprint.byte_set
        stretch.indexed = len(stretch.accesses)
