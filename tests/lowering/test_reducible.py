"""Giving loops a single entry changes nothing that a function computes."""

import random

import pytest

from irscan.ir.model import Argument, Constant
from irscan.ir.module import Module
from irscan.lowering.reducible import make_reducible


def random_function(rng, size=7):
    """Each block adds its number to a value that phis carry, and branches on a bit of the sum."""
    targets = [(1, 2), *(rng.sample(range(1, size + 1), 2) for _ in range(size - 1)), ()]
    lines = ["define i32 @f(i32 %v0) {"]
    for block, successors in enumerate(targets):
        lines.append(f"b{block}:")
        if block:
            incoming = [f"[ %s{source}, %b{source} ]" for source, each in enumerate(targets) if block in each]
            lines.append(f"  %v{block} = phi i32 {', '.join(incoming)}")
        lines.append(f"  %s{block} = add i32 %v{block}, {block * 37 + 5}")
        if successors:
            lines.append(f"  %c{block} = trunc i32 %s{block} to i1")
            lines.append(f"  br i1 %c{block}, label %b{successors[0]}, label %b{successors[1]}")
    return [*lines, "  ret void"]


def visits(function, argument):
    """The input's blocks in the order in which they run, each with its sum."""
    values, block, previous, seen = {}, function.blocks[0], None, []

    def value(of):
        if isinstance(of, Constant):
            return of.number if of.kind == "int" else None
        return argument if isinstance(of, Argument) else values[of]

    while block.terminator.opcode != "ret" and len(seen) < 40:
        phis = [each for each in block.instructions if each.opcode == "phi"]
        values |= {phi: value(phi.operands[phi.labels.index(previous)]) for phi in phis}
        for each in block.instructions:
            if each.opcode == "add":
                values[each] = sum(map(value, each.operands))
                seen.append((block.name, values[each]))
            elif each.opcode == "trunc":
                values[each] = value(each.operands[0]) >> 2 & 1
        tested = [value(each) for each in block.terminator.operands]
        if block.terminator.opcode == "switch":
            way = tested.index(tested[0], 1) if tested[0] in tested[1:] else 0
        else:
            way = 1 - tested[0] if tested else 0
        previous, block = block, block.successors[way]
    return seen


def is_reducible(function):
    """Whether dropping self-loops and merging blocks into their only predecessor leaves one block."""
    graph, pending = {}, [function.blocks[0]]
    while pending:
        if (block := pending.pop()) not in graph:
            graph[block] = set(block.successors)
            pending += block.successors
    while len(graph) > 1:
        sources = {block: [each for each in graph if each is not block and block in graph[each]] for block in graph}
        block = next((block for block, each in sources.items() if len(each) == 1), None)
        if block is None:
            return False
        graph[sources[block][0]] |= graph.pop(block)
    return True


@pytest.mark.parametrize("seed", range(5))
def test_random_control_flow_keeps_its_meaning(seed):
    rng, types, changed = random.Random(seed), Module("").types, 0
    for _ in range(40):
        lines = random_function(rng)
        before, after = Module("").bodies.function(lines), Module("").bodies.function(lines)
        make_reducible(after, types)
        assert is_reducible(after)
        assert (len(after.blocks) == len(before.blocks)) == is_reducible(before)
        assert all(visits(before, argument) == visits(after, argument) for argument in range(8))
        changed += len(after.blocks) > len(before.blocks)
    assert changed >= 10
