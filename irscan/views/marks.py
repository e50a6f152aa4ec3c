"""Finds the places of a kernel's findings among its instructions, so that pictures can mark them."""

from collections.abc import Sequence
from dataclasses import replace

from irscan.analysis.control.routes import route_through, witness_route
from irscan.core.findings import Finding, Location
from irscan.execution.events import Barrier, MemoryEvent, NoaliasCall
from irscan.ir.model import Instruction
from irscan.ir.source import Place
from irscan.views.context import ViewContext
from irscan.views.graph import FoldedGraph
from irscan.views.model import Excerpt, Graph, Mark

_CONTEXT_LINES = 2
# Twice what the panel shows without scrolling.
_MAX_IR_LENGTH = 240


def places_of(finding: Finding) -> list[Location]:
    return [finding.location, *(each.location for each in (*finding.related, *finding.path))]


def marked_graph(context: ViewContext, findings: Sequence[Finding]) -> tuple[Graph, list[Mark]]:
    index = _Index(context) if findings else None
    located = [index.instructions(finding) for finding in findings if index]
    folded = FoldedGraph(context, {each for listed in located for each in listed if each})
    marks = [index.mark(finding, found, folded) for finding, found in zip(findings, located, strict=True) if index]
    return folded.graph, marks


class _Index:
    """The instructions of a kernel by their locations."""

    def __init__(self, context: ViewContext) -> None:
        self._context = context
        facts = context.facts
        self._instructions: dict[Location, list[Instruction]] = {}
        self._places: dict[Location, Place] = {}
        # Where only equality is left to go by, an access or a barrier is likelier meant than a fence beside it.
        events = sorted(facts.trace.events, key=lambda event: not isinstance(event, Barrier | MemoryEvent))
        seen: set[Place] = set()
        for instruction, event in {event.instruction: event for event in events}.items():
            stack = facts.kernel.stack(instruction)
            if isinstance(event, NoaliasCall):
                if event.function:
                    stack += (Place(event.function, 0),)
            else:
                self._instructions.setdefault(replace(facts.places.of(instruction), ir=""), []).append(instruction)
            for place in set(stack) - seen:
                seen.add(place)
                self._places |= dict.fromkeys(place.frames, place)
        self._places.setdefault(facts.places.definition, Place(facts.kernel.definition, 0))
        self._memory = {event.instruction for event in events if isinstance(event, MemoryEvent)}

    def instructions(self, finding: Finding) -> list[Instruction | None]:
        """For each of its places. Calls are inlined, so a finding at a call is marked at its access."""
        first, *rest = places_of(finding)
        found = [self._instruction(finding.access or first, [first, *rest])]
        return found + [
            self._instruction(place, [*rest[number + 1 :], first, *rest]) for number, place in enumerate(rest)
        ]

    def _instruction(self, location: Location, hints: list[Location]) -> Instruction | None:
        """Each call of a helper has a copy of its instructions. The call that is meant follows as the next place."""

        def likeness(instruction: Instruction) -> list[bool]:
            places = self._context.facts.places
            own, calls = places.of(instruction), places.frames(instruction)[1:]
            # Only a finding that has not been through a cache holds the very object.
            return [own is location, own.ir == location.ir, *(hint in calls for hint in hints)]

        return max(self._instructions.get(replace(location, ir=""), ()), key=likeness, default=None)

    def mark(self, finding: Finding, found: list[Instruction | None], folded: FoldedGraph) -> Mark:
        context = self._context
        rows = [folded.row_of.get(each) if each else None for each in found]
        excerpts = [self._excerpt(place, each) for place, each in zip(places_of(finding), found, strict=True)]
        mark = Mark(list(finding.site), finding.details, finding.message, rows, excerpts, [], "none")
        stops = [each for each in found[1 : 1 + len(finding.related)] if each]
        accesses = [position for position, each in enumerate(stops) if each in self._memory]
        if finding.path and (taken := witness_route(context.facts, finding.path)):
            mark.route, mark.edges = "witness", folded.edges_on(taken)
        elif "threads" in finding.details and len(accesses) > 1:
            route = route_through(context.facts, stops[accesses[0] : accesses[1] + 1])
            mark.route, mark.edges = "between", folded.edges_on(route)
        if "degree" in finding.details:
            here = (runs for runs in context.runs.values() if runs[0].event.instruction is found[0])
            worst = max((access for runs in here for access in runs), key=context.degree, default=None)
            mark.access = context.number[worst] if worst else None
        return mark

    def _excerpt(self, location: Location, instruction: Instruction | None) -> Excerpt | None:
        place = self._places.get(location)
        if place is None and instruction:
            place = self._places.get(self._context.facts.places.of(instruction))
        if place is None:
            return None

        def code(lines: list[str]) -> list[str]:
            return [line for line in lines if line.strip() and "#dbg_" not in line and "@llvm.dbg." not in line]

        lines, reach = place.function.lines, 8 * _CONTEXT_LINES
        before = code(lines[max(place.line - reach, 0) : place.line])[-_CONTEXT_LINES:]
        shown = [*before, place.text, *code(lines[place.line + 1 : place.line + reach])[:_CONTEXT_LINES]]
        return Excerpt([_clipped(self._context.readable(line)) for line in shown], len(before))


def _clipped(line: str) -> str:
    line = line.partition("   ; preds")[0].rstrip()
    return line if len(line) <= _MAX_IR_LENGTH else line[: _MAX_IR_LENGTH - 3] + "..."
