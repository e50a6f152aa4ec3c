"""What an optimizer that ignores barriers sees: values still available after one, and stores dead across one.

Both are "may" analyses over the blocks of the flattened kernel, so they follow loops and callees. One runs forward
from loads and stores, the other backward from stores. Only the thread's own accesses count, as for the optimizer.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from irscan.analysis.facts import KernelFacts
from irscan.analysis.memory.layouts import Relation
from irscan.execution.events import Access, Event
from irscan.ir.model import Block, Instruction
from irscan.program.solver import solve

# Accesses followed to name the load or store at risk. Past it, the finding names a plainer risk; the verdict stays.
_MAX_INSTRUCTIONS = 256

# An access whose bytes have been left alone since, and whether a barrier has been passed on the way.
_State = frozenset[tuple[Instruction, bool]]


class Availability:
    """For the accesses based on one noalias parameter, and the barriers and fences inside its function."""

    def __init__(self, facts: KernelFacts, accesses: Iterable[Access], syncs: Iterable[Event]) -> None:
        self._facts = facts
        self._syncs = {event.instruction for event in syncs}
        self._accesses: dict[Instruction, dict[object, Access]] = {}
        for access in accesses:
            if len(self._accesses) < _MAX_INSTRUCTIONS or access.event.instruction in self._accesses:
                address = access.object, access.offset, access.size
                self._accesses.setdefault(access.event.instruction, {}).setdefault(address, access)
        self._may_overlap = cache(self._overlaps)

    def forwardable(self) -> dict[Instruction, Instruction]:
        """Each load whose value is at hand from before a barrier, with the load or store that supplied it."""
        cfg = self._facts.sites.cfg
        return self._solve(cfg.order, lambda block: block.successors, 1, reported="load", sources=("load", "store"))

    def dead(self) -> dict[Instruction, Instruction]:
        """Each store that the thread overwrites after a barrier without having read it, with the later store."""
        cfg = self._facts.sites.cfg
        return self._solve(cfg.order[::-1], cfg.predecessors.__getitem__, -1, reported="store", sources=("store",))

    def _solve(
        self,
        order: Sequence[Block],
        onward: Callable[[Block], Iterable[Block]],
        direction: int,
        reported: str,
        sources: tuple[str, ...],
    ) -> dict[Instruction, Instruction]:
        found: dict[Instruction, Instruction] = {}

        def transfer(block: Block, state: _State) -> _State:
            for site in self._facts.sites.of_block[block][::direction]:
                if site in self._syncs:
                    state = frozenset((source, True) for source, _ in state)
                elif site in self._accesses:
                    same = {each for each in state if self._same_address(each[0], site)}
                    if site.opcode == reported and (across := [source for source, crossed in same if crossed]):
                        found.setdefault(site, min(across, key=list(self._accesses).index))
                    if site.opcode != reported and not (direction < 0 and same and site.opcode == "load"):
                        state = frozenset(each for each in state if not self._may_overlap(each[0], site))
                    if site.opcode in sources and len(self._accesses[site]) == 1:
                        state = (state - same) | {(site, False)}
            return state

        solve(order, onward, dict.fromkeys(order, _State()), transfer, frozenset.union)
        return found

    def _same_address(self, a: Instruction, b: Instruction) -> bool:
        return self._accesses[a].keys() == self._accesses[b].keys()

    def _overlaps(self, a: Instruction, b: Instruction) -> bool:
        footprints = self._facts.footprints
        for ours in self._accesses[a].values():
            for theirs in self._accesses[b].values():
                x, y = footprints(ours), footprints(theirs)
                is_near = ours.object is theirs.object and x.may_share_bytes(y)
                if is_near and (x.factors != y.factors or x.meets(y, Relation.SAME_THREAD, 1)):
                    return True
        return False
