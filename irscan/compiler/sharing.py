"""Which memory of a kernel is worth comparing, under names that hold in every build of it."""

from collections.abc import Collection

from irscan.analysis.origin import Root, space_of
from irscan.analysis.sites import Sites, pointer_operands, written_operands
from irscan.ir.model import Argument, Instruction, Value
from irscan.ir.module import Variable
from irscan.ir.skeleton import COPY_INTRINSICS

_MOVES_DATA = frozenset(["lds", "lds_unknown", "atomic", "unknown", "unlisted"])


def promised_memory(front_end: Sites) -> set[str]:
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
        names = {name for pointer in pointer_operands(site) for name in _names(sites, pointer)}
        if not pointer_operands(site):
            is_hidden = any(effect.name == "lds_unknown" for effect in sites.effects(site))
            names = {"lds ?"} if is_hidden else names
        return any(_may_be_one_of(name, memory) or (loosely and _space(name) == "lds") for name in names)

    return [site for site in _accesses(sites) if is_wanted(site)]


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
