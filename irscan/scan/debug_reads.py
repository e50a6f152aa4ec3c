"""The debug info that a verdict was made from, kept so that a later module can be asked whether it says the same.

Metadata is numbered anew in every module. So each node is found again by the way that led to it: from a line of a
function, and from there through other nodes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from irscan.ir.metadata import Metadata
from irscan.ir.module import Definition, Module, Variable
from irscan.ir.scanner import NODE
from irscan.ir.source import Place, source_file
from irscan.scan.kernel_key import Member, is_debug_node

_POSITION_FIELD = re.compile(r'\b(?:line|scopeLine|column): [1-9]\d*|\bchecksum: "\w*"')

Position = tuple[str | None, int, int]
"""File, line and column."""
Links = list[int | None]
"""For each reference in a piece of text, the index of that node among those that were read."""


@dataclass
class Moves:
    """Where each position and each file's checksum has gone, be it to the same place."""

    positions: dict[Position, tuple[int, int]] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ReadNode:
    text: str
    """With a bare `!` for each reference."""
    links: Links
    position: Position
    checksum: str


@dataclass(frozen=True)
class ReadLine:
    holder: str
    """The name of a function or a variable."""
    line: int
    links: Links


@dataclass(frozen=True)
class DebugReads:
    lines: list[ReadLine]
    nodes: list[ReadNode]

    def moves_in(self, module: Module) -> Moves | None:
        """None if the module's debug info differs in more than positions."""
        references: dict[int, str] = {}
        pending = [(_lines_of(module.lookup(each.holder))[each.line], each.links) for each in self.lines]
        moves = Moves()
        while pending:
            text, links = pending.pop()
            if len(found := NODE.findall(text)) != len(links):
                return None
            for index, reference in zip(links, found, strict=True):
                if index is None or references.get(index) == reference:
                    continue
                if index in references or not _note_move(self.nodes[index], module.metadata, reference, moves):
                    return None
                references[index] = reference
                pending.append((module.metadata.node(reference), self.nodes[index].links))
        return moves


def _note_move(node: ReadNode, metadata: Metadata, reference: str, moves: Moves) -> bool:
    text, place, checksum = NODE.sub("!", metadata.node(reference)), node.position[1:], node.checksum
    if text != node.text:
        if _POSITION_FIELD.sub("?", text) != _POSITION_FIELD.sub("?", node.text):
            return False
        fields = metadata.fields(reference)
        place, checksum = _line_and_column(fields), fields.get("checksum", "")
    is_consistent = not place[0] or moves.positions.setdefault(node.position, place) == place
    return is_consistent and moves.checksums.setdefault(node.checksum, checksum) == checksum


def debug_reads(asked: set[str], places: Sequence[Place], members: Sequence[Member]) -> DebugReads | None:
    """`asked` are the nodes that were read, most of them for `places`. None if one of them cannot be found again."""
    metadata = members[0].module.metadata
    texts = {reference: metadata.node(reference) for reference in sorted(asked)}
    inner = {each for reference, text in texts.items() for each in NODE.findall(text) if each != reference}
    # The kernel's key has the other metadata that its functions name.
    unseen = {reference for reference, text in texts.items() if is_debug_node(text) and reference not in inner}
    indices: dict[str, int] = {}
    order: list[str] = []

    def links_in(text: str) -> Links:
        found = NODE.findall(text)
        for reference in found:
            if reference in texts and reference not in indices:
                indices[reference] = len(order)
                order.append(reference)
        unseen.difference_update(found)
        return list(map(indices.get, found))

    lines = [
        ReadLine(place.function.name, place.line, links_in(place.text))
        for place in places
        if not asked.isdisjoint(NODE.findall(place.text))
    ]
    for holder in dict.fromkeys([*(place.function for place in places), *members]):
        if not unseen:
            break
        lines += [ReadLine(holder.name, n, links_in(text)) for n, text in list(_lines_naming(holder, unseen))]
    # `order` grows while it is gone through.
    nodes = [_read_node(metadata, reference, links_in(texts[reference])) for reference in order]
    return None if unseen else DebugReads(lines, nodes)


def _lines_naming(holder: Member, references: set[str]) -> Iterator[tuple[int, str]]:
    text = holder.header + holder.body if isinstance(holder, Definition) else holder.definition
    if not references.isdisjoint(NODE.findall(text)):
        for number, line in enumerate(text.split("\n")):
            if not references.isdisjoint(NODE.findall(line)):
                yield number, line


def _read_node(metadata: Metadata, reference: str, links: Links) -> ReadNode:
    fields = metadata.fields(reference)
    file = source_file(metadata, reference if "file" in fields else fields.get("scope", ""))
    text = NODE.sub("!", metadata.node(reference))
    return ReadNode(text, links, (file, *_line_and_column(fields)), fields.get("checksum", ""))


def _line_and_column(fields: dict[str, str]) -> tuple[int, int]:
    return int(fields.get("line", 0)), int(fields.get("column", 0))


def _lines_of(holder: Member | None) -> list[str]:
    assert holder, "the key of an entry names every holder"
    return [holder.definition] if isinstance(holder, Variable) else holder.lines
