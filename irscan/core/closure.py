"""Gathers facts over a graph that may have cycles, such as the call graph."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)
Fact = TypeVar("Fact", bound=Hashable)


def reachable(roots: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The roots, and all that they lead to."""
    found = set(roots)
    pending = list(found)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in found:
                found.add(node)
                pending.append(node)
    return found


class Closure(Generic[Node, Fact]):
    """The facts of a node and of all that it leads to. The answer does not depend on what was asked before.

    `expand` gives a node's own facts and its successors, and is called once for each node.
    """

    def __init__(self, expand: Callable[[Node], tuple[Iterable[Fact], Iterable[Node]]]) -> None:
        self._expand = expand
        self._facts: dict[Node, frozenset[Fact]] = {}
        self._cycles: dict[Node, frozenset[Node]] = {}

    def __call__(self, node: Node) -> frozenset[Fact]:
        if node not in self._facts:
            self._search(node)
        return self._facts[node]

    def cycle_of(self, node: Node) -> frozenset[Node]:
        """The nodes that it leads to and that lead back to it, itself included; empty if there are no others."""
        self(node)
        return self._cycles.get(node, frozenset())

    def _search(self, root: Node) -> None:
        """Gabow's path-based search for strongly connected components, without recursion."""
        unfinished: list[Node] = []
        position: dict[Node, int] = {}
        components: list[tuple[int, set[Fact]]] = []
        path: list[tuple[Node, Iterator[Node]]] = []

        def enter(node: Node) -> None:
            facts, successors = self._expand(node)
            position[node] = len(unfinished)
            components.append((len(unfinished), set(facts)))
            unfinished.append(node)
            path.append((node, iter(successors)))

        enter(root)
        while path:
            node, successors = path[-1]
            for successor in successors:
                if successor in self._facts:
                    components[-1][1].update(self._facts[successor])
                elif successor not in position:
                    enter(successor)
                    break
                else:
                    while components[-1][0] > position[successor]:
                        merged = components.pop()[1]
                        components[-1][1].update(merged)
            else:
                path.pop()
                if components[-1][0] == position[node]:
                    start, facts = components.pop()
                    self._finish(unfinished[start:], frozenset(facts))
                    del unfinished[start:]
                    if components:
                        components[-1][1].update(facts)

    def _finish(self, members: list[Node], facts: frozenset[Fact]) -> None:
        self._facts.update(dict.fromkeys(members, facts))
        if len(members) > 1:
            self._cycles.update(dict.fromkeys(members, frozenset(members)))
