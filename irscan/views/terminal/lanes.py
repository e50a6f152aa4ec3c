"""One access: the address of each thread, and the banks of each group of lanes."""

from collections.abc import Callable, Iterator

from irscan.core.findings import Location
from irscan.report.styled import Line
from irscan.views.model import BankGrid, KernelView, LaneMap
from irscan.views.phrases import ranges_text, runs
from irscan.views.terminal.layout import WIDTH, clip, heading, paragraph, short_place

# What fits the width with offsets of four digits.
_MAX_PER_ROW = 16
_DIGITS = "123456789"


def lane_lines(kernel: KernelView, lanes: LaneMap, source: Callable[[Location], str]) -> Iterator[Line]:
    access = kernel.accesses[lanes.access - 1]
    size = f"{access.size}-byte " if access.size else ""
    yield from heading(f"Access A{access.number} in phase {lanes.phase}")
    yield from paragraph(f"{size}{access.kind} of {access.array} at {short_place(access.location)}", indent="  ")
    if text := source(access.location):
        yield [("  | ", "blue"), (clip(text, WIDTH - 4), "dim")]
    if len(access.phases) > 1:
        phases = ranges_text(runs(access.phases), 6)
        yield from paragraph(f"made in phase {phases}; --access A{access.number}@PHASE picks one", "dim", "  ")
    if not lanes.offsets:
        yield from paragraph("Its addresses depend on data that differs between threads.", "yellow", "  ")
        return
    shifted = ", plus an unknown that all threads share" if lanes.is_shifted else ""
    yield from heading("Thread to byte", f"from the start of the array{shifted}; - is idle")
    yield from _per_thread(lanes.offsets)
    if not lanes.banks:
        yield from paragraph("The hardware rearranges this access, so its banks are not modelled.", "yellow", "  ")
        return
    width = lanes.banks.width
    merged = "" if width == access.size else f"; the back end is likely to move {width} bytes at once"
    yield from heading("Lane to bank", f"the first bank of each lane{merged}")
    yield from _per_thread(lanes.first_banks)
    yield from heading(f"Words per bank: {_verdict(lanes.banks)}", "a row is served at once; * is 10 or more")
    yield from _grid(lanes.banks, lanes.groups)
    if not lanes.is_verified:
        yield from paragraph(f"The bank model of {kernel.target} for this access is unverified.", "dim", "  ")
    if lanes.padding and lanes.padded:
        pad, every = lanes.padding["pad"], lanes.padding["every"]
        yield from heading(f"With {pad} bytes of padding after every {every}: {_verdict(lanes.padded)}")
        yield from _grid(lanes.padded, lanes.groups if lanes.padded.width == lanes.banks.width else [])


def _verdict(grid: BankGrid) -> str:
    return f"{grid.degree}-way conflict" if grid.degree > 1 else "no conflict"


def _per_thread(values: list[int | None]) -> Iterator[Line]:
    """A run of rows that are alike, as those of idle threads are, is shown once."""
    width = max(len(str(value)) for value in values if value is not None) + 1
    step = _MAX_PER_ROW if 14 + _MAX_PER_ROW * width <= WIDTH else _MAX_PER_ROW // 2
    rows: list[tuple[int, int, list[int | None]]] = []
    for first in range(0, len(values), step):
        row = values[first : first + step]
        start = rows.pop()[0] if rows and rows[-1][2] == row else first
        rows.append((start, first + len(row) - 1, row))
    for start, last, row in rows:
        cells = "".join(f"{'-' if value is None else value:>{width}}" for value in row)
        is_repeated = last - start >= step and any(value is not None for value in row)
        if is_repeated and len(set(row)) == 1:
            cells, is_repeated = f" all {row[0]}", False
        yield [(f"  {ranges_text([(start, last)]):>10} ", "dim"), (cells, ""), (" each" if is_repeated else "", "dim")]


def _grid(grid: BankGrid, groups: list[list[int]]) -> Iterator[Line]:
    """One row for each group of lanes that is served together; groups with the same loads share one."""
    banks, alike = len(grid.loads[0]), dict[tuple[int, ...], list[int]]()
    for number, loads in enumerate(grid.loads):
        alike.setdefault(tuple(loads), []).append(number)
    gap = " " if banks <= 32 else ""
    ruler = "".join(f"{bank:<{8 * (1 + len(gap))}}" for bank in range(0, banks, 8))
    yield [(f"  {'threads / bank':>24} {ruler}", "dim")]
    for row, numbers in alike.items():
        threads = ranges_text(runs(groups[numbers[0]]), 2) if groups else f"pass {numbers[0] + 1}"
        more = f"+{len(numbers) - 1} alike" if len(numbers) > 1 else ""
        cells = [(_glyph(load) + gap, "bold red" if load > 1 else "green" if load else "dim") for load in row]
        yield [(f"  {threads:>24} ", "dim"), *cells, (more if gap else f" {more}", "dim")]


def _glyph(load: int) -> str:
    return "." if not load else _DIGITS[load - 1] if load <= len(_DIGITS) else "*"
