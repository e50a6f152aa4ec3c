"""A kernel's control flow graph for Graphviz."""

from collections.abc import Iterator
from html import escape

from irscan.core.wording import printable
from irscan.views.model import GraphRow, KernelView
from irscan.views.terminal.layout import short_place

_FILLS = {"barrier": "#bfe5c7", "signal": "#bfe5c7", "wait": "#bfe5c7", "read": "#dcebfb"}
_FILLS |= {"write": "#fde7c8", "update": "#ecdcf7"}
_MARKED = "#c62828"


def dot(kernel: KernelView, title: str) -> str:
    return "".join(line + "\n" for line in _lines(kernel, title))


def _lines(kernel: KernelView, title: str) -> Iterator[str]:
    """The places of each finding, and the edges of its path, are red."""
    rows = {row for mark in kernel.marks for row in mark.rows}
    edges = {edge for mark in kernel.marks for edge in mark.edges}
    yield "digraph kernel {"
    yield f'  graph [label=<{_text(title)}>, labelloc=t, fontname="monospace"];'
    yield '  node [shape=plain, fontname="monospace", fontsize=10];'
    yield '  edge [fontname="monospace", fontsize=9];'
    for number, node in enumerate(kernel.graph.nodes):
        cells = "".join(_cell(row, (number, index) in rows) for index, row in enumerate(node.rows))
        head = f"<tr><td><b>{_text(node.block)}</b></td></tr>"
        yield f'  n{number} [label=<<table border="1" cellborder="0" cellspacing="0">{head}{cells}</table>>];'
    for number, edge in enumerate(kernel.graph.edges):
        marked = f', color="{_MARKED}", penwidth=2' * (number in edges)
        yield f'  n{edge.source} -> n{edge.target} [label="{edge.label}"{marked}];'
    yield "}"


def _cell(row: GraphRow, is_marked: bool) -> str:
    text = _text(f"{row.text}  {short_place(row.location)}")
    text = f'<font color="{_MARKED}"><b>{text}</b></font>' if is_marked else text
    return f'<tr><td align="left" bgcolor="{_FILLS.get(row.kind, "white")}">{text}</td></tr>'


def _text(text: str) -> str:
    # Graphviz expands \N and its like even in HTML labels, and fails on a text that is a lone ].
    escaped = escape(printable(text).replace("\\", "\\\\")).replace("]", "&#93;")
    return escaped.encode("ascii", "xmlcharrefreplace").decode()
