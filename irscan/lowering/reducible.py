"""Gives each loop a single entry, as the analyses need it. A `goto` or a `case` label inside a loop makes a second.

The loop gets a new header, which takes every edge that enters the loop or goes round it, and passes control on to
wherever that edge led. The first iteration can so start in the middle.
"""

from collections.abc import Sequence

from irscan.ir.model import Block, Constant, Function, Instruction, Value
from irscan.ir.parser import TypeTable
from irscan.ir.types import VOID, Type

_Edge = tuple[Block, Block]


def make_reducible(function: Function, types: TypeTable) -> None:
    while found := _loop_with_side_entries(function.blocks[0]):
        _add_header(function, *found, types.simple("i32"))


def _loop_with_side_entries(entry: Block) -> tuple[Block, list[_Edge]] | None:
    """The header of an innermost such loop, and all the edges to that header and into the loop's side (Havlak)."""
    first, last, predecessors = _depth_first(entry)
    # Each block of a loop that is done is represented by that loop's header.
    outer: dict[Block, Block] = {}
    for header in reversed(first):
        below = range(first[header], last[header])
        pending = [each for each in predecessors[header] if first[each] in below]
        sides: list[_Edge] = []
        while pending:
            block = _representative(pending.pop(), outer)
            if block is not header:
                outer[block] = header
                pending += [each for each in predecessors[block] if first[each] in below]
                sides += [(each, block) for each in predecessors[block] if first[each] not in below]
        if sides:
            return header, [*((each, header) for each in predecessors[header]), *sides]
    return None


def _representative(block: Block, outer: dict[Block, Block]) -> Block:
    while block in outer:
        block = outer[block]
    return block


def _depth_first(entry: Block) -> tuple[dict[Block, int], dict[Block, int], dict[Block, list[Block]]]:
    """Each block's number in preorder, the number after its last descendant's, and its predecessors."""
    first, last, predecessors = {entry: 0}, dict[Block, int](), {entry: list[Block]()}
    path = [(entry, list(dict.fromkeys(entry.successors)))]
    while path:
        block, unvisited = path[-1]
        if not unvisited:
            last[block] = len(first)
            path.pop()
            continue
        successor = unvisited.pop()
        predecessors.setdefault(successor, []).append(block)
        if successor not in first:
            first[successor] = len(first)
            path.append((successor, list(dict.fromkeys(successor.successors))))
    return first, last, predecessors


def _add_header(function: Function, header: Block, edges: list[_Edge], integer: Type) -> None:
    hub = Block(f"entries.{len(function.blocks)}")
    targets = list(dict.fromkeys(target for _, target in edges))
    # A block of its own for each edge lets a phi tell apart two that leave the same block.
    stubs = [Block(f"{hub.name}.{number}") for number in range(len(edges))]
    for target in targets:
        sources = {stub: source for stub, (source, end) in zip(stubs, edges, strict=True) if end is target}
        for phi in [each for each in target.instructions if each.opcode == "phi"]:
            incoming = dict(zip(phi.labels, phi.operands, strict=True))
            values = [incoming[sources[each]] if each in sources else Constant(phi.type, "undef") for each in stubs]
            kept = [(label, value) for label, value in incoming.items() if label not in sources.values()]
            kept.append((hub, _append(hub, "phi", phi.type, values, stubs)))
            phi.labels, phi.operands = [label for label, _ in kept], [value for _, value in kept]
    numbers: list[Value] = [Constant(integer, "int", number) for number in range(len(targets))]
    way = _append(hub, "phi", integer, [numbers[targets.index(target)] for _, target in edges], stubs)
    _append(hub, "switch", VOID, [way, *numbers[1:]], targets).tag = edges[-1][0].terminator.tag
    for stub, (source, target) in zip(stubs, edges, strict=True):
        source.terminator.labels = [stub if each is target else each for each in source.terminator.labels]
        _append(stub, "br", VOID, [], [hub])
    position = function.blocks.index(header)
    function.blocks[position:position] = [*stubs, hub]


def _append(block: Block, opcode: str, of: Type, operands: Sequence[Value], labels: Sequence[Block]) -> Instruction:
    name = f"%{block.name}.v{len(block.instructions)}" if opcode == "phi" else ""
    instruction = block.add(opcode, name, ", ".join(f"label %{each.name}" for each in labels))
    instruction.type, instruction.operands, instruction.labels = of, list(operands), list(labels)
    return instruction
