"""How a loop variable changes from one iteration to the next, as far as the code alone tells."""

from dataclasses import dataclass, field

from irscan.ir.model import Block, Instruction, Value, constant_int
from irscan.program.cfg import Loop
from irscan.program.sites import Sites

# A variable that depends on more instructions is taken to be unknown, which is cheaper than following them.
_MAX_DEPENDENCIES = 400
# The operations that an amount may be computed by, in a chain, and still be seen to stay the same.
_MAX_INVARIANT_DEPTH = 12
# Blocks through which a `break` is followed. Front ends route it through one for each scope that it leaves.
_MAX_CLEANUP_BLOCKS = 12
_WRAPPING = ("select", "phi", "urem", "srem", "and")
_SHIFTS: dict[tuple[str, int | None], str] = {
    ("shl", 1): "shl",
    ("mul", 2): "shl",
    ("lshr", 1): "lshr",
    ("udiv", 2): "lshr",
    ("ashr", 1): "ashr",
    ("sdiv", 2): "sdiv",
}
_RESIZES = ("zext", "sext", "trunc")
THREAD_EFFECTS = frozenset(["thread_id", "thread_number", "global_id", "lane_id", "wave_id", "lanes_below"])
_BLOCK_EFFECTS = frozenset(["block_id", "block_size", "block_count", "cluster_rank", "wave_size", "launch_data"])
_STEADY_EFFECTS = THREAD_EFFECTS | _BLOCK_EFFECTS | {"pure", "operation", "same", "uniform", "in_space"}


@dataclass
class Dependencies:
    """What the next value of a variable is computed from, the branches that pick among values included."""

    variables: list[Instruction] = field(default_factory=list)
    """The other variables of the loop."""
    invariants: list[Value] = field(default_factory=list)
    readings: list[Instruction] = field(default_factory=list)
    """The loads, atomics and calls that may give another result for the same operands."""


class LoopVariables:
    def __init__(self, sites: Sites, loop: Loop) -> None:
        self._sites = sites
        self._loop = loop
        self._order = sorted(loop.blocks, key=sites.cfg.rank.__getitem__)
        self._invariant: dict[Instruction, bool] = {}
        self._counts: dict[Instruction, bool] = {}
        self._dependencies: dict[Instruction, Dependencies | None] = {}
        self._rings: list[Instruction] | None = None

    def _is_reading(self, instruction: Instruction) -> bool:
        sites = self._sites
        if instruction.opcode == "load":
            is_racy = not {"volatile", "atomic"}.isdisjoint(instruction.keywords)
            return is_racy or "lds" in sites.spaces(instruction) or sites.may_be_written(instruction)
        if instruction.opcode == "call":
            return not _STEADY_EFFECTS.issuperset(sites.effect_names(instruction))
        return instruction.opcode in ("atomicrmw", "cmpxchg")

    def _is_invariant(self, value: Value, depth: int = _MAX_INVARIANT_DEPTH) -> bool:
        if not isinstance(value, Instruction) or value.block not in self._loop.blocks:
            return True
        if value not in self._invariant:
            if not depth:
                return False
            is_fixed = not value.labels and not self._is_reading(value)
            self._invariant[value] = is_fixed and all(self._is_invariant(each, depth - 1) for each in value.operands)
        return self._invariant[value]

    def _looping_operands(self, phi: Instruction) -> list[Value]:
        """The distinct values that a phi can have on a way that comes round to the header again."""
        assert phi.block is not None
        pairs = list(zip(phi.operands, phi.labels, strict=True))
        if phi.block is self._loop.header:
            return list(dict.fromkeys(value for value, source in pairs if source in self._loop.blocks))
        return list(dict.fromkeys(value for value, source in pairs if not self._must_leave(source, phi.block)))

    def _must_leave(self, source: Block, block: Block) -> bool:
        """Whether control that comes from `source` to `block` is on its way out of the loop."""
        known: dict[Value, int | None] = {}

        def value_of(value: Value) -> int | None:
            if isinstance(value, Instruction) and value.opcode == "icmp" and value.keywords[-1] in ("eq", "ne"):
                left, right = map(value_of, value.operands)
                is_open = left is None or right is None
                return None if is_open else int((left == right) == (value.keywords[-1] == "eq"))
            return known.get(value, constant_int(value))

        for _ in range(_MAX_CLEANUP_BLOCKS):
            if block not in self._loop.blocks or block is self._loop.header:
                return block is not self._loop.header
            phis = [each for each in block.instructions if each.opcode == "phi"]
            known |= {phi: value_of(phi.operands[phi.labels.index(source)]) for phi in phis}
            end = block.terminator
            if len(end.labels) == 1:
                source, block = block, end.labels[0]
            elif end.opcode not in ("br", "switch") or (subject := value_of(end.operands[0])) is None:
                return False
            elif end.opcode == "br":
                source, block = block, end.labels[0 if subject else 1]
            else:
                cases = dict(zip(map(constant_int, end.operands[1:]), end.labels[1:], strict=True))
                source, block = block, cases.get(subject, end.labels[0])
        return False

    @property
    def rings(self) -> list[Instruction]:
        """The variables that wrap round by themselves, as the stage of a pipeline does."""
        if self._rings is None:
            phis = [each for each in self._loop.header.instructions if each.opcode == "phi"]
            self._rings = [phi for phi in phis if phi.type.kind == "int" and self._wraps(phi)]
        return self._rings

    def _wraps(self, phi: Instruction) -> bool:
        updates = self._looping_operands(phi)
        is_started = any(constant_int(each) is not None for each in phi.operands)
        if not is_started or not all(isinstance(each, Instruction) and each.opcode in _WRAPPING for each in updates):
            return False
        found = self.dependencies(phi)
        return found is not None and not found.readings and not found.variables and not self.counts(phi)

    def counts(self, phi: Instruction) -> bool:
        """Whether every iteration adds the same amount to the variable."""
        if phi not in self._counts:
            seen, value = set[Instruction](), self._counted_from(phi)
            while isinstance(value, Instruction) and value is not phi and value not in seen:
                seen.add(value)
                is_own = value.block in self._loop.blocks and value.block is not self._loop.header
                value = self._counted_from(value) if is_own or value.opcode != "phi" else None
            self._counts[phi] = value is phi
        return self._counts[phi]

    def shift(self, phi: Instruction) -> str | None:
        """The operation by which every iteration doubles or halves the variable, if there is one."""
        steps = self._looping_operands(phi)
        while len(steps) == 1 and isinstance(step := steps[0], Instruction) and step.block in self._loop.blocks:
            if step.opcode != "phi" or step.block is self._loop.header:
                is_own = len(step.operands) == 2 and step.operands[0] is phi
                return _SHIFTS.get((step.opcode, constant_int(step.operands[1]))) if is_own else None
            steps = self._looping_operands(step)
        return None

    def _counted_from(self, step: Instruction) -> Value | None:
        """The operand that `step` differs from by the same amount in each iteration."""
        if step.opcode == "phi":
            looping = self._looping_operands(step)
            return looping[0] if len(looping) == 1 else None
        changing = [each for each in step.operands if not self._is_invariant(each)]
        if step.opcode == "add" or (step.opcode in _RESIZES and step.type.bits >= 32):
            return changing[0] if len(changing) == 1 else None
        is_moved = step.opcode in ("sub", "getelementptr") and changing == step.operands[:1]
        return changing[0] if is_moved else None

    def dependencies(self, phi: Instruction) -> Dependencies | None:
        """None if there are too many to follow."""
        if phi not in self._dependencies:
            self._dependencies[phi] = self._find_dependencies(phi)
        return self._dependencies[phi]

    def _find_dependencies(self, phi: Instruction) -> Dependencies | None:
        found, pending = Dependencies(), [phi]
        seen: set[Value] = {phi}
        while pending:
            if len(seen) > _MAX_DEPENDENCIES:
                return None
            for source in self._sources(pending.pop()):
                if source in seen:
                    continue
                seen.add(source)
                if not isinstance(source, Instruction) or self._is_invariant(source):
                    found.invariants.append(source)
                else:
                    pending.append(source)
                    if source.opcode == "phi" and source.block is self._loop.header:
                        found.variables.append(source)
                    elif self._is_reading(source):
                        found.readings.append(source)
        return found

    def _sources(self, instruction: Instruction) -> list[Value]:
        if instruction.opcode != "phi":
            return instruction.operands
        looping = self._looping_operands(instruction)
        if len(looping) < 2:
            return looping
        return [*looping, *(block.terminator for block in self._deciding_blocks(instruction, looping))]

    def _deciding_blocks(self, phi: Instruction, looping: list[Value]) -> list[Block]:
        """The blocks of the loop whose branches may decide which value a phi gets, or how often it gets one."""
        cfg, join = self._sites.cfg, phi.block
        assert join is not None
        inner = cfg.loop_of[join]
        if inner is not self._loop and inner.header is join:
            return [block for block in self._order if block in inner.blocks]
        brought = {source: value for value, source in zip(phi.operands, phi.labels, strict=True) if value in looping}
        # What each block leads to: one of the values, or the block that picks among several.
        outcomes: dict[Block, Value | Block] = {}
        deciding = []
        for block in reversed(self._order):
            ahead = {outcomes[each] for each in block.successors if each in outcomes and each is not join}
            ahead |= {brought[block]} if block in brought else set()
            if len(ahead) > 1:
                deciding.append(block)
            if ahead:
                outcomes[block] = block if len(ahead) > 1 else ahead.pop()
        return deciding
