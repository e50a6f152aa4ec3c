"""A trace in which each summary round follows copies of the rounds just before it.

A summary round stands for any late iteration of its loop, so the state that the first iterations left is not the one
that it starts from. Going through the copies first gives that state for whatever lasts only a few rounds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

from irscan.analysis.facts import KernelFacts
from irscan.execution.events import Access, Event, MemoryEvent
from irscan.execution.frames import Frame, Summary
from irscan.symbolic.nodes import VARYING, Guard, Number
from irscan.symbolic.substitution import Substitution

# Each copy costs as much as the round itself, and a larger round is a whole unrolled pipeline.
_MAX_COPIED_EVENTS = 2_000


@dataclass(frozen=True)
class EarlierRounds:
    """Comes before a summary round. The copies are in order, and each runs only if there was such a round."""

    rounds: list[list[Event]]


@dataclass(frozen=True)
class LoopEnd:
    """Comes after a summary round. If copies came before, it is the loop's last wherever `going_on` does not hold."""

    events: list[Event]
    going_on: Guard | None


def with_earlier_rounds(
    facts: KernelFacts, depth: int, matters: Callable[[Event], bool]
) -> Iterator[Event | EarlierRounds | LoopEnd]:
    """Copies are made of the innermost loops that threads go round together, and that hold an event which matters."""
    events, summaries = facts.trace.events, [each for each in facts.trace.summaries if each.events]
    copied = {
        summary.events.start: summary
        for summary, following in zip(summaries, [*summaries[1:], None], strict=False)
        if not (following and following.events.start in summary.events)
        and len(summary.events) <= _MAX_COPIED_EVENTS
        and not summary.rounds.going_on.flags & VARYING
        and any(matters(events[index]) for index in summary.events)
    }
    ending: dict[int, list[Summary]] = {}
    for summary in reversed(summaries):
        ending.setdefault(summary.events[-1], []).append(summary)
    for event in events:
        if event.index in copied:
            yield EarlierRounds(_copies(facts, copied[event.index], depth))
        yield event
        for summary in ending.get(event.index, ()):
            going_on = summary.rounds.going_on if copied.get(summary.events.start) is summary else None
            yield LoopEnd(events[summary.events.start : summary.events.stop], going_on)


def _copies(facts: KernelFacts, summary: Summary, depth: int) -> list[list[Event]]:
    terms, guards, rounds = facts.trace.terms, facts.guards, summary.rounds
    events = facts.trace.events[summary.events.start : summary.events.stop]
    has_run = reduce(guards.either, dict.fromkeys(event.guard for event in events))
    copies: list[list[Event]] = []
    for back in range(1, depth + 1):
        has_run = guards.without(has_run, terms.compare("eq", 32, rounds.count, back - 1))
        earlier = rounds.another_round(terms.binary("sub", 32, rounds.count, back))
        copies.insert(0, list(map(_Copier(facts, earlier, has_run, rounds.going_on).event, events)))
    return copies


@dataclass(frozen=True)
class _Copier:
    facts: KernelFacts
    earlier: Substitution
    has_run: Guard
    going_on: Guard

    def guard(self, guard: Guard) -> Guard:
        """A round that another followed is known to have gone on."""
        guards = self.facts.guards
        return guards.both(self.has_run, self.earlier.guard(guards.simplify(guard, self.going_on)))

    def event(self, event: Event) -> Event:
        copy = replace(event, guard=self.guard(event.guard))
        copy.index, copy.is_beyond = event.index, True
        if isinstance(event, MemoryEvent) and isinstance(copy, MemoryEvent):
            copy.details = _OfCopy(self, event)
        return copy


@dataclass(frozen=True)
class _OfCopy:
    """The `Details` of a copied event. Only its addresses are those of the earlier round."""

    copier: _Copier
    original: MemoryEvent

    def accesses(self, event: MemoryEvent) -> list[Access]:
        guard, number = self.copier.guard, self.copier.earlier.number
        return [
            Access(event, guard(access.guard), access.object, number(access.offset), access.size, access.noalias_calls)
            for access in self.original.accesses
        ]

    def stored(self, frame: Frame) -> Number | None:
        return self.original.stored()

    def result(self, frame: Frame) -> Number | None:
        return self.original.result()
