"""When the contents of shared and global memory may have changed. Two loads with no change between them agree."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import TYPE_CHECKING

from irscan.execution.events import MemoryObject
from irscan.ir.model import Instruction
from irscan.ir.module import Variable
from irscan.patterns.vocabulary import LDS_EFFECTS
from irscan.program.origin import space_of
from irscan.program.sites import MARKERS, written_operands
from irscan.symbolic.nodes import VARYING, Guard

if TYPE_CHECKING:
    from irscan.execution.values import Values

_WAITS = frozenset(["barrier", "signal", "wait"])
_WRITES_ANY_LDS = LDS_EFFECTS | {"access", "unknown", "unlisted"}
_ANY = (None,)


class Changes:
    """An LDS array changes where the trace writes it, as long as all threads take their barriers in that order.

    Where they may not, and at a fence by which one may be polling, every array is taken to change.
    """

    def __init__(self, values: "Values") -> None:
        self._values = values
        self._sites = values.sites
        self._global: list[int] = []
        self._lds: dict[MemoryObject | None, list[int]] = {None: []}
        self._arrays: dict[Instruction, tuple[MemoryObject | None, ...]] = {}
        self._waits: set[Instruction] = set()

    def note_global(self, time: int) -> None:
        self._global.append(time)

    def note_site(self, site: Instruction, time: int, guard: Guard) -> None:
        arrays = self._arrays.get(site)
        if arrays is None:
            arrays = self._arrays[site] = self._written_arrays(site)
        if guard.flags & VARYING and site in self._waits:
            arrays = _ANY
        for array in arrays:
            self._lds.setdefault(array, []).append(time)

    def note_rounds(self, sites: Iterable[Instruction], time: int) -> None:
        """Notes that iterations of a loop with these sites have passed which were not run."""
        writers = [site for site in sites if site.opcode != "load"]
        if writers:
            self.note_global(time)
        for site in writers:
            self.note_site(site, time, self._values.terms.guards.true)

    def last(self, target: MemoryObject, time: int) -> int:
        """The latest change before `time`, or -1."""
        if target.space != "lds" or target.variable is None:
            return _latest(self._global, time)
        return max(_latest(self._lds[None], time), _latest(self._lds.get(target, []), time))

    def _written_arrays(self, site: Instruction) -> tuple[MemoryObject | None, ...]:
        """None stands for all."""
        sites = self._sites
        if site.opcode == "fence":
            assert site.block is not None
            return () if any(self._effects(each) & _WAITS for each in sites.of_block[site.block]) else _ANY
        effects = self._effects(site)
        if effects & _WAITS:
            self._waits.add(site)
        if effects & _WRITES_ANY_LDS or ("fence" in effects and not effects & _WAITS):
            return _ANY
        roots = {root for pointer in written_operands(site) for root in sites.origins.roots(pointer)}
        shared = [root for root in roots if space_of(root) == "lds"]
        return tuple(self._values.objects.of_roots(shared)) if all(isinstance(x, Variable) for x in shared) else _ANY

    def _effects(self, site: Instruction) -> set[str]:
        is_described = site.opcode == "call" and site.callee not in MARKERS
        return {effect.name for effect in self._sites.effects(site)} if is_described else set()


def _latest(times: list[int], before: int) -> int:
    count = bisect_left(times, before)
    return times[count - 1] if count else -1
