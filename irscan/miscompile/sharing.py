"""Which memory of a kernel is worth comparing, under names that hold in every build of it."""

from collections.abc import Collection

from irscan.ir.model import Argument, Block, Instruction, Value
from irscan.ir.module import Variable
from irscan.lowering.skeleton import COPY_INTRINSICS
from irscan.program.origin import Root, space_of
from irscan.program.sites import Sites, pointer_operands, written_operands
from irscan.program.solver import solve

_MOVES_DATA = frozenset(["access", "lds", "lds_matrix", "lds_unknown", "atomic", "unknown", "unlisted"])
_Pending = tuple[frozenset[str], frozenset[str]]
"""The memory touched so far along a path, and that touched with a barrier since."""


def noalias_memory(front_end: Sites) -> set[str]:
    """What the kernel reaches through `noalias` parameters."""
    return {name for marker in front_end.markers for name in _names(front_end, marker.operands[0])}


def shared_memory(sites: Sites, only: Collection[str] | None) -> set[str]:
    """LDS, and the buffers that the kernel both writes and reads."""
    written, read = set[str](), set[str]()
    for site in _accesses(sites):
        for pointer in pointer_operands(site):
            (written if pointer in written_operands(site) else read).update(_names(sites, pointer))
    shared = {name for name in written | read if _space(name) == "lds" or name in written & read}
    return shared if only is None else {name for name in shared if _may_be_one_of(name, only)}


def accesses_to(sites: Sites, memory: Collection[str], *, loosely: bool = False) -> list[Instruction]:
    """`loosely` takes in all of LDS, where a build may have moved data to variables of its own making."""

    def is_wanted(site: Instruction) -> bool:
        names = _touched(sites, site)
        return any(_may_be_one_of(name, memory) or (loosely and _space(name) == "lds") for name in names)

    return [site for site in _accesses(sites) if is_wanted(site)]


def exchanging(sites: Sites, accesses: Collection[Instruction]) -> list[Instruction]:
    """The writes from which some path leads over a barrier to a read of the same memory, and those reads."""
    cfg, chosen = sites.cfg, set(accesses)
    names = {site: _touched(sites, site) for site in accesses}

    def beyond_a_barrier(forward: bool) -> set[Instruction]:
        """Forward, the reads that follow a write in that way; backward, the writes that a read follows."""
        found = set()

        def transfer(block: Block, state: _Pending) -> _Pending:
            near, far = state
            for site in sites.of_block[block][:: 1 if forward else -1]:
                if site.opcode == "call" and any(each.name in ("barrier", "wait") for each in sites.effects(site)):
                    far |= near
                if site in chosen:
                    reads, writes = site.opcode != "store", site.opcode != "load"
                    if (reads if forward else writes) and any(_may_be_one_of(name, far) for name in names[site]):
                        found.add(site)
                    near |= names[site] if (writes if forward else reads) else frozenset()
            return near, far

        order = cfg.order if forward else cfg.order[::-1]
        following = (lambda block: block.successors) if forward else cfg.predecessors.__getitem__
        start: dict[Block, _Pending] = dict.fromkeys(order, (frozenset(), frozenset()))
        solve(order, following, start, transfer, lambda a, b: (a[0] | b[0], a[1] | b[1]))
        return found

    both = beyond_a_barrier(True) | beyond_a_barrier(False)
    return [site for site in accesses if site in both]


def _touched(sites: Sites, site: Instruction) -> frozenset[str]:
    is_hidden = site.opcode == "call" and any(effect.name == "lds_unknown" for effect in sites.effects(site))
    named = (name for pointer in pointer_operands(site) for name in _names(sites, pointer))
    return frozenset([*named, "lds ?"] if is_hidden else named)


def _accesses(sites: Sites) -> list[Instruction]:
    def moves_data(call: Instruction) -> bool:
        return call.callee.startswith(COPY_INTRINSICS) or any(each.name in _MOVES_DATA for each in sites.effects(call))

    return [site for site in sites.all if (moves_data(site) if site.opcode == "call" else site.opcode != "fence")]


def _names(sites: Sites, pointer: Value) -> set[str]:
    roots = [root for root in sites.origins.roots(pointer) if space_of(root) in ("lds", "global")]
    return set(map(_name, roots)) or {f"{space} ?" for space in sites.origins.spaces(pointer) - {"private"}}


def _name(root: Root) -> str:
    """The address space, then `?` for a pointer that was loaded or computed, and so could be any."""
    if isinstance(root, Variable):
        return f"{space_of(root)} {'dynamic' if root.external and space_of(root) == 'lds' else '@' + root.name}"
    return f"{space_of(root)} {root.index if isinstance(root, Argument) and root.type.kind == 'ptr' else '?'}"


def _space(name: str) -> str:
    return name.partition(" ")[0]


def _may_be_one_of(name: str, others: Collection[str]) -> bool:
    if name in others or f"{_space(name)} ?" in others or name.rpartition(".")[0] in others:
        return True
    return name.endswith(" ?") and any(_space(other) == _space(name) for other in others)
