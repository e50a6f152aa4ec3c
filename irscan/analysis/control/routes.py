"""Ways through a kernel's control flow graph, edge by edge, for pictures of a finding."""

import heapq
from collections.abc import Sequence
from itertools import count, pairwise

from irscan.analysis.control.paths import told_paths
from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Related
from irscan.execution.events import Branch
from irscan.ir.model import Block, Instruction, constant_int

Route = set[tuple[Block, Block]]


def live_successors(facts: KernelFacts) -> dict[Block, list[Block]]:
    """The graph of the blocks that some thread runs on some input."""

    def targets(block: Block) -> list[Block]:
        end = block.terminator
        if end.opcode == "br" and len(end.labels) == 2 and (known := constant_int(end.operands[0])) is not None:
            return [end.labels[not known]]
        return list(dict.fromkeys(end.labels))

    ran = facts.trace.frames
    return {block: [each for each in targets(block) if each in ran] for block in ran}


def witness_route(facts: KernelFacts, path: tuple[Related, ...]) -> Route:
    """The edges that the thread of a finding's path takes from the kernel's entry, on the inputs of its witness."""
    told = [entry for entry in facts.get(told_paths) if entry[0] == path]
    if not told:
        return set()
    _, end, thread, witness = next((entry for entry in told if entry[0] is path), told[0])
    model = witness.model(facts.launch.threads, thread)
    route, here = Route(), facts.sites.cfg.entry
    for event in facts.trace.events[: end.index + 1]:
        if (block := event.instruction.block) is None or not witness.holds(event.guard, thread, model):
            continue
        # Branches that all threads take alike leave no event, so the way between two events is filled in.
        if block is not here:
            route |= _shortest(facts, here, block)
        here = block
        if not isinstance(event, Branch):
            continue
        for target, guard in event.edges:
            if witness.holds(guard, thread, model):
                route.add((block, target))
                here = target
                break
    return route


def route_through(facts: KernelFacts, stops: Sequence[Instruction]) -> Route:
    """The way from each instruction to the next that passes the fewest barriers."""
    route = Route()
    for first, second in pairwise(stops):
        if first.block and second.block and (first.block is not second.block or second.index < first.index):
            route |= _shortest(facts, first.block, second.block)
    return route


def _barrier_blocks(facts: KernelFacts) -> set[Block | None]:
    return {event.instruction.block for event in facts.phases.ends}


def _shortest(facts: KernelFacts, start: Block, goal: Block) -> Route:
    """At least one edge long, so that from a block to itself it goes round a loop. Empty if there is no way."""
    successors, barriers, order = facts.get(live_successors), facts.get(_barrier_blocks), count()
    came_from: dict[Block, Block] = {}
    queue = [(0, 0, next(order), start, target) for target in successors[start]]
    while queue and goal not in came_from:
        passed, length, _, source, block = heapq.heappop(queue)
        if block not in came_from:
            came_from[block] = source
            for target in successors[block]:
                heapq.heappush(queue, (passed + (block in barriers), length + 1, next(order), block, target))
    route, block = Route(), goal
    while block in came_from and (block is not start or not route):
        route.add((came_from[block], block))
        block = came_from[block]
    return route
