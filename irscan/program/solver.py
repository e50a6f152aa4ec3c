"""The worklist solver that every dataflow analysis over basic blocks runs on."""

import heapq
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import count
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

    def leave(node: Node, state: State) -> list[tuple[Node, State]]:
        leaving = transfer(node, state)
        return [(successor, leaving) for successor in successors(node)]

    return explore(boundary, rank.__getitem__, leave, join)


def explore(
    boundary: Mapping[Node, State],
    rank: Callable[[Node], int],
    leave: Callable[[Node, State], Iterable[tuple[Node, State]]],
    join: Callable[[State, State], State],
) -> dict[Node, State]:
    """As `solve`, where the nodes are found on the way and each edge has a state of its own.

    `leave` gives the successors of a node, each with the state that arrives there. The lowest `rank` goes first.
    """
    states, arrivals = dict(boundary), count()
    pending = sorted((rank(node), next(arrivals), node) for node in states)
    queued = set(states)
    while pending:
        node = heapq.heappop(pending)[2]
        queued.remove(node)
        for successor, arriving in leave(node, states[node]):
            if successor in states:
                joined = join(states[successor], arriving)
                if joined == states[successor]:
                    continue
                states[successor] = joined
            else:
                states[successor] = arriving
            if successor not in queued:
                queued.add(successor)
                heapq.heappush(pending, (rank(successor), next(arrivals), successor))
    return states
