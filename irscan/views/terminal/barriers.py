"""The barriers of one kernel, each with the accesses that it keeps apart."""

from collections.abc import Iterator, Sequence

from irscan.report.styled import Line
from irscan.views.model import BarrierView, Side
from irscan.views.phrases import ranges_text, runs, separation_text
from irscan.views.terminal.layout import heading, paragraph, short_place

# Enough to show why a barrier is there; a tile that is moved element by element has hundreds.
_MAX_PAIRS = 4


def barrier_lines(barriers: Sequence[BarrierView]) -> Iterator[Line]:
    yield from heading("Barriers", "the accesses that would race without each" if barriers else "none")
    for barrier in barriers:
        call = f" (from {short_place(barrier.calls[-1])})" if barrier.calls else ""
        title = f"{short_place(barrier.location)}{call}, ends phase {ranges_text(runs(barrier.phases))}"
        style = "yellow" if barrier.is_complete and not barrier.pairs else "bold"
        yield from paragraph(f"{title}: {separation_text(barrier)}", style, "  ", "    ")
        for pair in barrier.pairs[:_MAX_PAIRS]:
            yield from paragraph(f"{_side_text(pair.before)} -> {_side_text(pair.after)}", "", "    ", "  ")
        if rest := barrier.pairs[_MAX_PAIRS:]:
            yield [(f"    and {len(rest):,} more; --format json has them all", "dim")]


def _side_text(side: Side) -> str:
    return f"{side.kind} {side.array} at {short_place(side.location)}"
