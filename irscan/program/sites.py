"""The instructions of a flattened kernel that touch memory or synchronize, found without running it."""

from typing import NamedTuple

from irscan.ir.model import Block, Instruction, Value, constant_int
from irscan.lowering.flat import FlatKernel
from irscan.lowering.skeleton import ASSUME, COPY_INTRINSICS, DIVISOR, LEAVE, RESTRICT, SCOPE, WATCH
from irscan.patterns.model import Effect, operands_in
from irscan.patterns.vocabulary import BARRIERS, LDS_EFFECTS, SYNCHRONIZING, WAITING
from irscan.program.calls import Calls
from irscan.program.cfg import Cfg, Loop, end_block_after
from irscan.program.origin import Origins, Root, is_restrict_marker, space_of

MEMORY_OPCODES = frozenset(["load", "store", "atomicrmw", "cmpxchg"])
MARKERS = frozenset([RESTRICT, LEAVE, DIVISOR, SCOPE, WATCH, ASSUME])
_COOPERATIVE = WAITING | LDS_EFFECTS | {"drain"}


def pointer_operands(instruction: Instruction) -> list[Value]:
    """The addresses that an instruction accesses; for a call, those that it might."""
    if instruction.opcode in MEMORY_OPCODES:
        return [instruction.operands[instruction.opcode == "store"]]
    if instruction.opcode != "call" or instruction.callee in MARKERS:
        return []
    return [operand for operand in instruction.operands if operand.type.kind == "ptr"]


def written_operands(instruction: Instruction) -> list[Value]:
    if instruction.opcode == "load":
        return []
    is_copy = instruction.opcode == "call" and instruction.callee.startswith(COPY_INTRINSICS)
    return instruction.operands[:1] if is_copy else pointer_operands(instruction)


class LoopFacts(NamedTuple):
    is_cooperative: bool
    divides: bool
    slots: list[Instruction]
    """The stack slots that it writes."""


class Sites:
    """`of_block` lists, per reachable block, the instructions that may give rise to an event."""

    def __init__(self, kernel: FlatKernel, calls: Calls) -> None:
        self.kernel = kernel
        self.calls = calls
        self._effects: dict[Instruction, tuple[Effect, ...]] = {}
        self._names: dict[Instruction, frozenset[str]] = {}
        self._pure_callees: dict[str, None] = {}
        self._axes_read: dict[tuple[str, ...], set[int]] = {}
        self._loop_facts: dict[Loop, LoopFacts] = {}
        found = self._find_sites(kernel.function.blocks[0])
        self.cfg = Cfg(kernel.function)
        self.of_block: dict[Block, list[Instruction]] = {block: found[block] for block in self.cfg.order}
        self.all = [site for sites in self.of_block.values() for site in sites]
        self.origins = Origins(kernel, self.all)
        self.all_effects = [effect for site in self.all if site.opcode == "call" for effect in self.effects(site)]
        names = {effect.name for effect in self.all_effects}
        self.uses_lds = not names.isdisjoint(LDS_EFFECTS) or any("lds" in self.spaces(site) for site in self.all)
        self.has_unknown_call = "unknown" in names
        self.has_barrier = not names.isdisjoint(BARRIERS)
        self.has_atomics = any(each.is_atomic for each in self.all_effects) or any(map(is_racy, self.all))
        has_fence = any(site.opcode == "fence" for site in self.all)
        self.synchronizes = not names.isdisjoint(SYNCHRONIZING) or self.has_atomics or has_fence
        self.markers = [site for site in self.all if is_restrict_marker(site)]
        self.shared_roots = self._find_shared_roots()
        """The arrays and buffers that some call may pass to two of its noalias parameters."""
        self._written = self._find_written()
        self._writes_loaded = any(map(_is_loaded, self._written))
        self._hides_lds_writes = any(map(_hides_lds_write, self.all_effects))
        self._pure_effects = self._find_pure_effects()

    def _find_sites(self, entry: Block) -> dict[Block, list[Instruction]]:
        found, pending = dict[Block, list[Instruction]](), [entry]
        while pending:
            if (block := pending.pop()) not in found:
                found[block] = self._sites_up_to_end(block)
                pending += block.successors
        return found

    def _sites_up_to_end(self, block: Block) -> list[Instruction]:
        sites = []
        for site in filter(self._is_site, block.instructions):
            sites.append(site)
            if site.opcode == "call" and (names := self.effect_names(site) & {"abort", "exit"}):
                end_block_after(site, "ret" if "exit" in names else "unreachable")
                break
        return sites

    def _is_site(self, instruction: Instruction) -> bool:
        if instruction.opcode != "call":
            return instruction.opcode in MEMORY_OPCODES or instruction.opcode == "fence"
        callee = instruction.callee
        if not callee or "asm" in instruction.keywords or _is_copy(callee):
            return True
        if callee.startswith("llvm.lifetime."):
            return False
        if callee == DIVISOR:
            return not constant_int(instruction.operands[0])
        function = self.kernel.function_named(callee)
        if function is None:
            # An intrinsic that the input does not declare is arithmetic that simplifying the kernel brought in.
            return not callee.startswith("llvm.")
        if not self.calls.is_pure(function):
            return True
        self._pure_callees[callee] = None
        return any(operand.type.kind == "ptr" for operand in instruction.operands)

    def effects(self, call: Instruction) -> tuple[Effect, ...]:
        if call not in self._effects:
            is_own = call.callee in MARKERS or _is_copy(call.callee)
            self._effects[call] = () if is_own else self.calls.effects_of_call(self.kernel, call)
        return self._effects[call]

    def effect_names(self, call: Instruction) -> frozenset[str]:
        names = self._names.get(call)
        if names is None:
            names = self._names[call] = frozenset([effect.name for effect in self.effects(call)])
        return names

    def symbol(self, call: Instruction) -> str:
        function = self.kernel.function_named(call.callee)
        return function.symbol if function else ""

    def spaces(self, instruction: Instruction) -> set[str]:
        spaces = {space for pointer in pointer_operands(instruction) for space in self.origins.spaces(pointer)}
        return spaces | {space_of(root) for root in self._roots_of_numbers(instruction)}

    def roots_of_address(self, call: Instruction, effect: Effect) -> set[Root]:
        """The objects that an effect's `pointer` may point into, be it a pointer or a number."""
        indices = operands_in(effect.arguments["pointer"])
        operands = [each for index, each in enumerate(call.operands) if indices is None or index in indices]
        return {root for operand in operands for root in self.origins.roots(operand) if space_of(root)}

    def _roots_of_numbers(self, site: Instruction) -> set[Root]:
        """Assembly takes addresses as plain numbers."""
        if site.opcode != "call" or "asm" not in site.keywords:
            return set()
        addressed = [effect for effect in self.effects(site) if "pointer" in effect.arguments]
        roots = {root for effect in addressed for root in self.roots_of_address(site, effect)}
        if "unknown" in self.effect_names(site):
            roots |= {root for operand in site.operands for root in self.origins.roots(operand) if space_of(root)}
        return roots

    def is_cooperative(self, site: Instruction) -> bool:
        """Whether it touches LDS or makes threads wait for each other."""
        if site.opcode == "call" and self.effect_names(site) & _COOPERATIVE:
            return True
        return "lds" in self.spaces(site)

    def _find_shared_roots(self) -> set[Root]:
        seen, shared = set[tuple[object, Root]](), set[Root]()
        for marker in self.markers:
            call, roots = (marker.block, self.kernel.stack(marker)), self.origins.roots(marker.operands[0])
            passed = {(call, root) for root in roots if space_of(root)}
            shared |= {root for _, root in passed & seen}
            seen |= passed
        return shared

    def watched_spaces(self, pointer: Value) -> list[str]:
        """Accesses to the stack are events only where two noalias parameters may meet."""
        spaces = self.origins.spaces(pointer)
        if "private" in spaces and self.shared_roots.isdisjoint(self.origins.roots(pointer)):
            spaces = spaces - {"private"}
        return sorted(spaces)

    def _find_written(self) -> set[Root]:
        written = [pointer for site in self.all for pointer in written_operands(site)]
        roots = {root for pointer in written for root in self.origins.roots(pointer) if space_of(root)}
        return roots.union(*map(self._roots_of_numbers, self.all))

    def may_be_written(self, reader: Instruction) -> bool:
        """Whether the kernel itself writes the object that a load, copy or described call reads."""
        if reader.opcode == "call" and not _is_copy(reader.callee):
            return True
        roots = self.origins.roots(reader.operands[reader.opcode == "call"])
        if self._hides_lds_writes and any(space_of(root) == "lds" for root in roots):
            return True
        # A pointer that is loaded twice, as from an argument struct, has two roots.
        return not self._written.isdisjoint(roots) or (self._writes_loaded and any(map(_is_loaded, roots)))

    def written_slots(self, site: Instruction) -> list[Instruction]:
        roots = [root for pointer in written_operands(site) for root in self.origins.roots(pointer)]
        return [root for root in roots if isinstance(root, Instruction) and root.opcode == "alloca"]

    def loop_facts(self, loop: Loop) -> LoopFacts:
        if loop not in self._loop_facts:
            sites = [site for block in loop.blocks for site in self.of_block[block]]
            slots = {slot: None for site in sites for slot in self.written_slots(site)}
            divides = any(site.opcode == "call" and site.callee == DIVISOR for site in sites)
            self._loop_facts[loop] = LoopFacts(any(map(self.is_cooperative, sites)), divides, list(slots))
        return self._loop_facts[loop]

    @property
    def axes_used(self) -> int:
        """How many dimensions the block has, as far as the thread ids that the kernel reads tell."""
        return max(self.axes_read("thread_id", "global_id"), default=0) + 1

    def axes_read(self, *kinds: str) -> set[int]:
        """The axes for which the kernel asks for a value of one of the given kinds."""
        if kinds not in self._axes_read:
            effects = self._pure_effects
            axes = {axis for callee, effect in effects if effect.name in kinds for axis in self._axes(effect, callee)}
            self._axes_read[kinds] = axes & {0, 1, 2}
        return self._axes_read[kinds]

    @property
    def multiplies_matrices(self) -> bool:
        return any(effect.name == "matrix" for _, effect in self._pure_effects)

    def _find_pure_effects(self) -> list[tuple[str, Effect]]:
        functions = [(callee, self.kernel.function_named(callee)) for callee in self._pure_callees]
        called = [(callee, each) for callee, function in functions if function for each in self.calls.effects(function)]
        return called + [("", each) for each in self.all_effects if each.statement]

    def _axes(self, effect: Effect, callee: str) -> list[int]:
        index = effect.operand("axis")
        if index is None:
            return [effect.number("axis", lambda _: None) or 0]
        calls = [each for each in self.kernel.instructions() if each.opcode == "call" and each.callee == callee]
        return [constant_int(call.operands[index]) or 0 for call in calls if index < len(call.operands)]


def is_racy(site: Instruction) -> bool:
    """Volatile accesses count as atomic, since older code builds its flags from them."""
    return site.opcode in ("atomicrmw", "cmpxchg") or site.text.startswith(("atomic ", "volatile "))


def _hides_lds_write(effect: Effect) -> bool:
    return effect.name == "unknown" or (effect.name in ("lds", "lds_unknown") and effect.word("kind") != "read")


def _is_loaded(root: Root) -> bool:
    return isinstance(root, Instruction) and root.opcode == "load"


def _is_copy(callee: str) -> bool:
    return callee.startswith(COPY_INTRINSICS)
