"""The worklist solver that every dataflow analysis over basic blocks runs on."""

import heapq
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)
State = TypeVar("State")


def solve(
    order: Sequence[Node],
    successors: Callable[[Node], Iterable[Node]],
    boundary: Mapping[Node, State],
    transfer: Callable[[Node, State], State],
    join: Callable[[State, State], State],
) -> dict[Node, State]:
    """The state on entry to each node that `boundary` leads to, at the fixed point.

    Pass predecessors as `successors` for a backward analysis. A node that nothing has reached has no state, so
    `join` alone makes the analysis "may" (union) or "must" (intersection). `transfer` must be monotone.
    `order` decides only the speed; reverse postorder is best.
    """
    rank = {node: position for position, node in enumerate(order)}
    states = dict(boundary)
    pending = sorted(rank[node] for node in states)
    queued = set(pending)
    while pending:
        position = heapq.heappop(pending)
        queued.remove(position)
        leaving = transfer(order[position], states[order[position]])
        for successor in successors(order[position]):
            if successor in states:
                joined = join(states[successor], leaving)
                if joined == states[successor]:
                    continue
                states[successor] = joined
            else:
                states[successor] = leaving
            if rank[successor] not in queued:
                queued.add(rank[successor])
                heapq.heappush(pending, rank[successor])
    return states
