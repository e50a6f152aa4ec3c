"""For one access, the address of each thread and the bank of each lane."""

import numpy as np

from irscan.analysis.memory.banks import WORD, bank_loads, lane_groups
from irscan.analysis.memory.layouts import IDLE, Integers
from irscan.analysis.memory.padding import Padding, padded, padding_for
from irscan.core.wording import printable, some
from irscan.execution.events import Access, MemoryObject
from irscan.symbolic.arithmetic import from_bitset
from irscan.symbolic.nodes import VARYING
from irscan.views.context import ViewContext
from irscan.views.model import BankGrid, LaneMap
from irscan.views.phrases import ranges_text, runs
from irscan.views.selection import ACCESS, NoMatchError


def chosen_access(context: ViewContext, wanted: str) -> Access:
    """Of the runs that `wanted` names, the first with the worst bank conflict."""
    match = ACCESS.fullmatch(wanted)
    assert match, "the command line checks the form"
    number, file, line, phase = match.groups()
    facts = context.facts

    def is_at_line(access: Access) -> bool:
        frames = facts.places.frames(access.event.instruction)
        return any(each.line == int(line) and f"/{each.file}".endswith(f"/{file}" if file else "") for each in frames)

    if number:
        found = context.runs.get(int(number), [])
    else:
        file = file and file.removeprefix("./").lstrip("/")
        found = [access for listed in context.runs.values() if is_at_line(listed[0]) for access in listed]
    if not found:
        raise NoMatchError(f"no LDS access matches '{printable(wanted)}'; {_choices(context)}")
    phases = [facts.phases.phase_of(access.event) for access in found]
    if phase and not (found := [each for each, own in zip(found, phases, strict=True) if own == int(phase)]):
        raise NoMatchError(f"'{printable(wanted)}': that access is made only in phase {ranges_text(runs(phases), 8)}")
    return max(found, key=context.degree)


def _choices(context: ViewContext) -> str:
    if not context.runs:
        return "the kernel has none"
    places = (context.place(listed[0].event.instruction) for listed in context.runs.values())
    lines = list(dict.fromkeys(f"{each.file.rpartition('/')[2]}:{each.line}" for each in places if each.file))
    return printable(f"the kernel has A1 to A{len(context.runs)}" + (f", at {some(lines, 8)}" if lines else ""))


class LaneMaps:
    def __init__(self, context: ViewContext) -> None:
        self._context = context
        self._paddings: dict[MemoryObject, Padding | None] = {}

    def __call__(self, access: Access) -> LaneMap:
        context, facts = self._context, self._context.facts
        footprint, threads, banks = facts.footprints(access), facts.launch.threads, facts.target.banks
        result = LaneMap(context.number[access], facts.phases.phase_of(access.event), [])
        if footprint.flags & VARYING or access.event.size is None:
            return result
        active = from_bitset(footprint.threads, threads).tolist()
        result.offsets = _of_active(footprint.starts, active)
        result.is_shifted = not footprint.is_known
        if not (transfer := context.transfer(access)):
            return result
        used = (transfer.rows != IDLE).any(axis=1)
        groups = lane_groups(transfer.model, facts.launch.wave, threads)[used].tolist()
        result.groups = [[thread for thread in group if thread >= 0 and active[thread]] for group in groups]
        result.first_banks = _of_active(transfer.starts // WORD % banks, active)
        result.is_verified = transfer.model.verified
        result.banks = _grid(transfer.rows, transfer.width, banks)
        if transfer.degree > 1 and (padding := self._padding(access.object)):
            result.padding = {"pad": padding.pad, "every": padding.chunk, "cost": padding.cost}
            result.padded = _grid(*padded(padding, transfer.rows, transfer.width), banks)
        return result

    def _padding(self, array: MemoryObject) -> Padding | None:
        if array not in self._paddings:
            self._paddings[array] = padding_for(self._context.facts, array)
        return self._paddings[array]


def _of_active(values: Integers, active: list[bool]) -> list[int | None]:
    return [value if is_active else None for value, is_active in zip(values.tolist(), active, strict=True)]


def _grid(rows: Integers, width: int, banks: int) -> BankGrid:
    loads = bank_loads(rows[np.any(rows != IDLE, axis=1)], width, banks)
    return BankGrid(width, int(loads.max()), loads.tolist())
