"""Searches for the padding of an LDS array that gives the fewest bank conflicts at the least cost."""

from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter

import numpy as np

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.banks import WORD, Banks, Transfer, row_degrees
from irscan.analysis.memory.layouts import IDLE, Integers
from irscan.execution.events import MemoryObject
from irscan.execution.objects import is_dynamic

# The search runs on this many groups of lanes per width; its best results are then checked on all of them.
_MAX_SAMPLE_ROWS = 48
# See above.
_MAX_FINALISTS = 4
# The instances of a template mostly follow each other, and have few layouts.
_MAX_LAYOUTS_KEPT = 256
_USUAL_CAPACITY = 65_536


@dataclass(frozen=True)
class Padding:
    """`pad` bytes after every `chunk` contiguous bytes, which add `cost` bytes and leave conflicts of `degree`."""

    pad: int
    chunk: int
    cost: int
    degree: int

    def moved(self, starts: Integers) -> Integers:
        return np.where(starts == IDLE, IDLE, starts + starts // self.chunk * self.pad)


@dataclass(frozen=True)
class _Layout:
    """The transfers of an array. Two layouts are equal if they agree in all that the search looks at."""

    essence: frozenset[tuple[object, ...]]
    transfers: list[Transfer] = field(compare=False)


def padding_for(facts: KernelFacts, array: MemoryObject) -> Padding | None:
    """The best padding of an array, judged by the accesses whose addresses are known."""
    transfers = facts.get(Banks).arrays[array]
    if not transfers:
        return None
    size = array.size or max(int(each.rows.max()) + each.width for each in transfers)
    room = (facts.target.lds_capacity or _USUAL_CAPACITY) - facts.lds_bytes - (size if is_dynamic(array) else 0)
    distinct = {_essence(each): each for each in transfers}
    layout = _Layout(frozenset(distinct), list(distinct.values()))
    padding = _best_padding(layout, size, room, facts.target.banks, facts.launch.wave)
    # The cache keeps the layout, and must not keep the kernel with it.
    layout.transfers.clear()
    return padding


def _essence(transfer: Transfer) -> tuple[object, ...]:
    access, footprint = transfer.access, transfer.footprint
    addresses = footprint.layout, transfer.low, min(footprint.low, 0), transfer.model
    return addresses, transfer.width, access.size, access.event.is_per_wave


@lru_cache(_MAX_LAYOUTS_KEPT)
def _best_padding(layout: _Layout, size: int, room: int, banks: int, wave: int) -> Padding | None:
    """None if no padding that fits in `room` bytes lowers the highest degree."""
    transfers = layout.transfers
    rows: dict[tuple[int, int], list[Integers]] = {}
    for transfer in transfers:
        rows.setdefault((transfer.width, transfer.rows.shape[1]), []).append(transfer.rows)
    everything = [(width, np.unique(np.concatenate(parts), axis=0)) for (width, _), parts in rows.items()]
    sample = [(width, part[:: -(-len(part) // _MAX_SAMPLE_ROWS)]) for width, part in everything]
    # Accesses that the source makes wide must stay aligned. Those that were only merged may come apart.
    alignment = max(WORD, *(min(each.width, each.access.size) for each in transfers))
    candidates = [
        Padding(pad, chunk, (size - 1) // chunk * pad, 0)
        for chunk in _chunks(transfers, size, wave)
        for pad in range(alignment, min(banks * WORD // 2, chunk) + 1, alignment)
        if (size - 1) // chunk * pad <= room
    ]

    def score(padding: Padding, parts: list[tuple[int, Integers]]) -> tuple[int, int, int, int]:
        degrees = [_degrees(padding, part, width, banks) for width, part in parts]
        excess = sum(int(np.maximum(each - 1, 0).sum()) for each in degrees)
        return max(int(each.max()) for each in degrees), excess, padding.cost, padding.pad

    ranked: list[tuple[tuple[int, int, int, int], Padding]] = []
    for candidate in sorted(candidates, key=lambda each: (each.cost, each.pad)):
        ranked = sorted([*ranked, (score(candidate, sample), candidate)], key=itemgetter(0))[:_MAX_FINALISTS]
        # What is left costs more, and cannot do better than no conflict at all.
        if len(ranked) == _MAX_FINALISTS and ranked[-1][0][0] <= 1:
            break
    finalists = [candidate for _, candidate in ranked]
    scored = [(score(each, everything), position) for position, each in enumerate(finalists)]
    if not scored or min(scored)[0][0] >= max(each.degree for each in transfers):
        return None
    (degree, *_), position = min(scored)
    return Padding(finalists[position].pad, finalists[position].chunk, finalists[position].cost, degree)


def _degrees(padding: Padding, rows: Integers, width: int, banks: int) -> Integers:
    return row_degrees(*padded(padding, rows, width), banks)


def padded(padding: Padding, rows: Integers, width: int) -> tuple[Integers, int]:
    """A merged transfer that the padding misaligns falls back to narrower ones, which serve more lanes at once."""
    narrow = min(width, padding.pad & -padding.pad)
    if narrow < width and len(rows) % (width // narrow) == 0:
        rows = rows.reshape(len(rows) * narrow // width, -1)
    return padding.moved(rows), narrow


def _chunks(transfers: list[Transfer], size: int, wave: int) -> list[int]:
    """Powers of two and the strides between lanes, where no transfer or direct-to-LDS run crosses a multiple."""
    wanted = {1 << bits for bits in range(4, size.bit_length())}
    for transfer in transfers:
        if transfer.degree > 1:
            strides = np.abs(np.diff(transfer.starts[:wave]))
            wanted |= {int(stride) * times for stride in np.unique(strides)[-3:] for times in (1, 2, 4, 8)}
    lows, highs = [], []
    for transfer in transfers:
        active = transfer.rows[transfer.rows != IDLE]
        if transfer.access.event.is_per_wave:
            waves = [transfer.starts[first : first + wave] for first in range(0, len(transfer.starts), wave)]
            lows.append(np.array([each.min() for each in waves]))
            highs.append(np.array([each.max() + transfer.width - 1 for each in waves]))
        else:
            lows.append(active)
            highs.append(active + transfer.width - 1)
    low, high = np.concatenate(lows), np.concatenate(highs)
    return [chunk for chunk in sorted(wanted) if 16 <= chunk < size and (low // chunk == high // chunk).all()]
