"""A kernel's control flow graph, cut down to what bears on its LDS, its barriers and its findings.

Inlined library code has thousands of blocks. Those with nothing to show are folded away, together with the branches
and loops that lead round nothing else, and straight runs become one node.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from irscan.analysis.control.routes import Route, live_successors
from irscan.execution.events import Event, MemoryEvent
from irscan.ir.model import Block, Instruction
from irscan.program.cfg import Loop
from irscan.views.context import ViewContext, synchronization
from irscan.views.model import Edge, Graph, GraphRow, Node

_BARRIERS = ("barrier", "signal", "wait")


@dataclass(eq=False)
class _Run:
    blocks: list[Block]
    is_kept: bool
    exits: dict["_Run", Route] = field(default_factory=dict)
    """For each successor, the edges of the full graph by which control sets out for it."""
    entries: dict["_Run", None] = field(default_factory=dict)


class FoldedGraph:
    """`pinned` instructions get a row even if they neither touch LDS nor synchronize."""

    def __init__(self, context: ViewContext, pinned: Collection[Instruction]) -> None:
        self._context = context
        self._pinned = pinned
        self._events: dict[Instruction, list[Event]] = {}
        for event in context.facts.trace.events:
            is_lds = isinstance(event, MemoryEvent) and event.space == "lds"
            if is_lds or synchronization(event) or event.instruction in pinned:
                self._events.setdefault(event.instruction, []).append(event)
        self.row_of: dict[Instruction, tuple[int, int]] = {}
        self._origins: list[Route] = []
        self.graph = Graph()
        runs = _folded(self._runs())
        numbers = {run: number for number, run in enumerate(runs)}
        for run, number in numbers.items():
            self.graph.nodes.append(Node(context.block_names[run.blocks[0].name], self._rows(run, number)))
            for target, origins in run.exits.items():
                self.graph.edges.append(Edge(number, numbers[target], _label(origins) if len(run.exits) > 1 else ""))
                self._origins.append(origins)

    def edges_on(self, route: Route) -> list[int]:
        return [number for number, origins in enumerate(self._origins) if origins & route]

    def _runs(self) -> list[_Run]:
        cfg, successors = self._context.facts.sites.cfg, self._context.facts.get(live_successors)
        kept = {cfg.entry, *(instruction.block for instruction in self._events)}
        runs = {
            block: _Run([block], block in kept or block.terminator.opcode == "ret")
            for block in _in_order(cfg.body)
            if block in successors
        }
        for block, run in runs.items():
            for target in successors[block]:
                run.exits[runs[target]] = {(block, target)}
                runs[target].entries[run] = None
        return list(runs.values())

    def _rows(self, run: _Run, node: int) -> list[GraphRow]:
        rows: list[GraphRow] = []
        since_sync: dict[object, int] = {}
        for instruction in (each for block in run.blocks for each in block.instructions if each in self._events):
            for row in self._described(instruction):
                if row.kind not in (*_BARRIERS, "sync"):
                    index = since_sync.setdefault((row.text, replace(row.location, column=0)), len(rows))
                elif not since_sync and rows and _joins(rows[-1], row):
                    index = len(rows) - 1
                    rows[index] = rows[index] if row.kind == "sync" else row
                else:
                    index, since_sync = len(rows), {}
                if index == len(rows):
                    rows.append(row)
                self.row_of.setdefault(instruction, (node, index))
        end = run.blocks[-1].terminator
        if end not in self.row_of and (len(run.exits) > 1 or end.opcode == "ret"):
            rows.append(GraphRow("control", "branch" if run.exits else "return", self._context.place(end)))
        return rows

    def _described(self, instruction: Instruction) -> Iterator[GraphRow]:
        context, events = self._context, self._events[instruction]
        place = context.place(instruction)
        syncs = list(dict.fromkeys(filter(None, map(synchronization, events))))
        barriers = [each for each in syncs if each[0] in _BARRIERS]
        lds = [event for event in events if isinstance(event, MemoryEvent) and event.space == "lds" and event.accesses]
        for text, event in {f"{e.kind} {context.names[a.object]}": e for e in lds[::-1] for a in e.accesses}.items():
            yield GraphRow(event.kind, text, context.place_in_phase(event))
        if syncs:
            yield GraphRow(barriers[0][0] if barriers else "sync", ", ".join(t for _, t in barriers or syncs), place)
        elif not lds and instruction in self._pinned:
            memory = next((event for event in events if isinstance(event, MemoryEvent)), None)
            plain = {"br": "branch", "switch": "branch", "ret": "return"}.get(instruction.opcode, instruction.opcode)
            yield GraphRow("control", f"{memory.kind} {memory.space} memory" if memory else plain, place)


def _joins(earlier: GraphRow, later: GraphRow) -> bool:
    """The fences and waits that come with a barrier share its row."""
    is_pair = "sync" in (earlier.kind, later.kind) and {earlier.kind, later.kind} <= {*_BARRIERS, "sync"}
    return is_pair and earlier.location == later.location


def _in_order(loop: Loop) -> Iterator[Block]:
    """Keeps the blocks of each loop together."""
    for step in loop.steps:
        yield from _in_order(step) if isinstance(step, Loop) else [step]


def _folded(runs: list[_Run]) -> list[_Run]:
    alive, pending = dict.fromkeys(runs), runs[::-1]
    while pending:
        if (run := pending.pop()) not in alive:
            continue
        if not run.is_kept:
            run.exits.pop(run, None)
            run.entries.pop(run, None)
        if not run.is_kept and len(run.exits) <= 1:
            del alive[run]
            _bypass(run)
            pending += [*run.exits, *run.entries]
        elif len(run.entries) == 1 and len((before := next(iter(run.entries))).exits) == 1 and before is not run:
            del alive[run]
            _absorb(before, run)
            pending += [*run.exits, before]
    return list(alive)


def _bypass(run: _Run) -> None:
    for target in run.exits:
        del target.entries[run]
    for source in run.entries:
        origins = source.exits.pop(run)
        for target in run.exits:
            source.exits.setdefault(target, set()).update(origins)
            target.entries[source] = None


def _absorb(before: _Run, run: _Run) -> None:
    before.blocks += run.blocks
    before.is_kept |= run.is_kept
    before.exits = run.exits
    for target in run.exits:
        del target.entries[run]
        target.entries[before] = None


def _label(origins: Route) -> str:
    block, target = next(iter(origins))
    if block.terminator.opcode != "br":
        return "default" if (block, block.successors[0]) in origins else "case"
    return "true" if target is block.successors[0] else "false"
