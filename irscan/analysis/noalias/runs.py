"""Each run of a function with a noalias parameter, and the accesses that are based on that parameter.

Front-end IR has the parameters themselves. Optimized IR has at best the alias scopes that inlining left behind.
"""

import re
from dataclasses import dataclass, field

from irscan.analysis.facts import KernelFacts
from irscan.execution.events import Access, Event, MemoryEvent, NoaliasCall, ScopeStart, access_position
from irscan.ir.metadata import Metadata, attachment
from irscan.ir.model import Instruction

_SCOPE_NAME = re.compile(r"(.+): (?:argument (\d+)|%(.+))")


@dataclass
class Run:
    noalias_call: NoaliasCall
    accesses: list[Access] = field(default_factory=list)
    name: str = ""
    """The parameter's name, where only an alias scope tells it."""
    call: int | None = None
    """A number that the runs of the parameters of one inlined call share, if the call's start is known."""
    tagged: set[Event] | None = None
    """For an inlined call, the events that mention its scope. Others may have been moved in between them."""
    shared: set[Access] = field(default_factory=set)
    """For an inlined call, the accesses that its scopes give to this parameter or another, as those of a copy."""

    def holds(self, event: Event) -> bool:
        """Whether the event is part of the function's run."""
        return (
            self.noalias_call.index <= event.index <= self.noalias_call.end
            if self.tagged is None
            else event in self.tagged
        )


def lds_runs(facts: KernelFacts) -> list[Run]:
    """The runs in which the parameter points into LDS, whether or not it is used."""
    sites = facts.sites
    markers = {marker for marker in sites.markers if "lds" in sites.origins.spaces(marker.operands[0])}
    if not markers and not (facts.kernel.module.has_alias_scopes and sites.uses_lds):
        return []
    runs = {
        event: Run(event)
        for event in facts.trace.events
        if isinstance(event, NoaliasCall) and event.instruction in markers and event.pointer
        if any(each.object.space == "lds" and each.when.may & event.guard.may for each in event.pointer().addresses)
    }
    return _fill(runs, facts.lds_accesses) + _inlined_runs(facts, "lds")


def global_runs(facts: KernelFacts) -> list[Run]:
    """The runs in which the parameter is used on global memory that the kernel writes."""
    if not facts.sites.markers and not facts.kernel.module.has_alias_scopes:
        return []
    accesses = [access for listed in facts.written_buffers.values() for access in listed]
    accesses.sort(key=access_position)
    runs = {noalias_call: Run(noalias_call) for access in accesses for noalias_call in access.noalias_calls}
    return _fill(runs, accesses) + (_inlined_runs(facts, "global") if accesses else [])


def runs_in(facts: KernelFacts) -> list[Run]:
    """The runs in LDS, in global memory, and on those local arrays that a call is given twice."""
    events = (event for event in facts.trace.events if isinstance(event, MemoryEvent) and event.space == "private")
    accesses = [access for event in events for access in event.accesses]
    local = _fill(
        {noalias_call: Run(noalias_call) for access in accesses for noalias_call in access.noalias_calls}, accesses
    )
    return [*facts.get(lds_runs), *facts.get(global_runs), *local]


def _fill(runs: dict[NoaliasCall, Run], accesses: list[Access]) -> list[Run]:
    for access in accesses:
        for noalias_call in access.noalias_calls:
            if noalias_call in runs and access.event.index <= noalias_call.end:
                runs[noalias_call].accesses.append(access)
    return list(runs.values())


def _inlined_runs(facts: KernelFacts, space: str) -> list[Run]:
    """A run lasts from its scope's declaration to the last instruction that mentions the scope."""
    if not facts.kernel.module.has_alias_scopes:
        return []
    scopes = facts.get(_Scopes)
    runs, current, calls = list[Run](), dict[str, Run](), _InlinedCalls()
    for event in facts.trace.events:
        declared, based, mentioned = scopes.of(event)
        is_access = isinstance(event, MemoryEvent) and event.space == space
        for scope in (*declared, *(each for each in based if is_access and each not in current)):
            if name := scopes.name(scope):
                noalias_call = NoaliasCall(
                    event.instruction, event.guard, name[1], int(name[2] or -1), None, None, event.index
                )
                noalias_call.index = event.index
                call = calls.number(scopes.domain(scope), scope, event.index, is_declared=scope in declared)
                runs.append(Run(noalias_call, name=name[3] or "", call=call, tagged=set()))
                current[scope] = runs[-1]
        for scope in (*based, *mentioned):
            if run := current.get(scope):
                assert run.tagged is not None
                run.noalias_call.end = event.index
                run.tagged.add(event)
                if is_access and scope in based:
                    assert isinstance(event, MemoryEvent)
                    found = [each for each in event.accesses if space == "lds" or each.object in facts.written_buffers]
                    run.accesses += found
                    run.shared.update(found if scopes.has_sibling(scope, based) else ())
    for run in runs:
        own_objects = {each.object for each in run.accesses if each not in run.shared}
        run.accesses = [each for each in run.accesses if each.object in own_objects]
    return [run for run in runs if run.accesses]


class _InlinedCalls:
    """Groups the starts of scopes into calls. A call has one domain, and declares each of its scopes once."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, set[str]]] = {}
        self._displaced: set[str] = set()

    def number(self, domain: str, scope: str, index: int, is_declared: bool) -> int | None:
        # Where the optimizer has left an access above the declaration, a run would join two iterations of a loop.
        if not is_declared:
            self._displaced.add(domain)
        if domain in self._displaced:
            return None
        if domain not in self._latest or scope in self._latest[domain][1]:
            self._latest[domain] = index, set()
        number, started = self._latest[domain]
        started.add(scope)
        return number


class _Scopes:
    def __init__(self, facts: KernelFacts) -> None:
        self._kernel = facts.kernel
        self._metadata: Metadata = facts.kernel.module.metadata
        self._known: dict[Instruction, tuple[list[str], list[str], list[str]]] = {}

    def of(self, event: Event) -> tuple[list[str], list[str], list[str]]:
        """The scopes that an event declares, is based on, and promises to stay clear of."""
        if event.instruction not in self._known:
            text, items = self._kernel.input_text(event.instruction), self._metadata.items
            declared = re.search(r"\(metadata (!\d+)\)", text) if isinstance(event, ScopeStart) else None
            lists = declared[1] if declared else "", attachment(text, "alias.scope"), attachment(text, "noalias")
            self._known[event.instruction] = items(lists[0]), items(lists[1]), items(lists[2])
        return self._known[event.instruction]

    def has_sibling(self, scope: str, scopes: list[str]) -> bool:
        """Whether another of `scopes` belongs to the same call."""
        return any(each != scope and self.domain(each) == self.domain(scope) for each in scopes)

    def domain(self, scope: str) -> str:
        """What the scopes of one inlined call share."""
        return "".join(self._metadata.items(scope)[1:2])

    def name(self, scope: str) -> re.Match[str] | None:
        """Matches the name that the inliner gives the scope of a parameter."""
        return _SCOPE_NAME.fullmatch("".join(self._metadata.items(scope)[2:3]))
