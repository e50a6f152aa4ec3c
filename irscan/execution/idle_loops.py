"""Finds the loops whose rounds no rule can tell apart, so that a summary of them loses nothing."""

from irscan.ir.model import Instruction, Value
from irscan.lowering.skeleton import COPY_INTRINSICS, LEAVE, RESTRICT
from irscan.program.cfg import Loop
from irscan.program.origin import Root, space_of
from irscan.program.sites import Sites, is_racy, pointer_operands, written_operands


class IdleLoops:
    """An access is *compared* if a rule may hold it against those of other threads.

    The others are on the stack, in a buffer that is only read, or in one that only atomics update.
    """

    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._plain_buffers = {
            _buffer(root)
            for site in sites.all
            if site.opcode != "atomicrmw"
            for pointer in pointer_operands(site)
            if pointer in written_operands(site) or sites.may_be_written(site)
            for root in sites.origins.roots(pointer)
            if space_of(root) == "global"
        }
        self._telling: set[Loop] | None = None

    def is_unwatched(self, loop: Loop) -> bool:
        """Whether it has one way out, and does nothing but accesses that are not compared."""
        ways_out = [each for block in loop.blocks for each in block.successors if each not in loop.blocks]
        inside = [site for block in loop.blocks for site in self._sites.of_block[block]]
        return len(ways_out) == 1 and not any(map(self._is_watched, inside))

    def is_telling(self, loop: Loop) -> bool:
        """Whether a value that it leaves goes into a branch, or into the address or the data of a compared access."""
        if self._telling is None:
            self._telling = self._find_telling()
        return loop in self._telling

    def _is_watched(self, site: Instruction) -> bool:
        if site.opcode == "call" and not site.callee.startswith(COPY_INTRINSICS):
            return site.callee not in (RESTRICT, LEAVE)
        if site.opcode == "fence" or (is_racy(site) and site.opcode != "atomicrmw"):
            return True
        return any(map(self._is_compared, pointer_operands(site)))

    def _is_compared(self, pointer: Value) -> bool:
        sites = self._sites
        roots = [root for root in sites.origins.roots(pointer) if space_of(root)]
        if not roots or "lds" in sites.origins.spaces(pointer) or not sites.shared_roots.isdisjoint(roots):
            return True
        return not self._plain_buffers.isdisjoint(map(_buffer, roots))

    def _find_telling(self) -> set[Loop]:
        sites, telling = self._sites, set[Loop]()
        writers: dict[Root, list[Instruction]] = {}
        for site in sites.all:
            for slot in sites.written_slots(site):
                writers.setdefault(slot, []).append(site)
        pending = [block.terminator for block in sites.cfg.order] + list(filter(self._is_watched, sites.all))
        seen = set(pending)
        while pending:
            user = pending.pop()
            sources = [each for each in user.operands if isinstance(each, Instruction)]
            for pointer in pointer_operands(user) if writers and user.opcode != "store" else ():
                sources += [writer for root in sites.origins.roots(pointer) for writer in writers.get(root, ())]
            for source in sources:
                if source.block in sites.cfg.loop_of:
                    loop = sites.cfg.loop_of[source.block]
                    while loop.parent and user.block not in loop.blocks:
                        telling.add(loop)
                        loop = loop.parent
                    if source not in seen:
                        seen.add(source)
                        pending.append(source)
        return telling


def _buffer(root: Root) -> Root | None:
    """Pointers that were loaded may be one and the same, so None stands for them all."""
    return None if isinstance(root, Instruction) and root.opcode != "alloca" else root
