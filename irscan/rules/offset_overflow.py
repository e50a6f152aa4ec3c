from collections.abc import Iterator

from irscan.analysis.facts import KernelFacts
from irscan.core.findings import Finding
from irscan.core.options import MAX_BLOCK_THREADS
from irscan.execution.frames import Frame
from irscan.ir.model import Instruction, Value
from irscan.lowering.skeleton import RESTRICT
from irscan.program.sites import pointer_operands
from irscan.rules.base import Traits, Verdicts, rule
from irscan.rules.describe import at, finding
from irscan.symbolic.arithmetic import lowest
from irscan.symbolic.model import inputs_of
from irscan.symbolic.nodes import BEYOND, DATA, VARYING, Number, Term, flags_of
from irscan.symbolic.witness import Witness, find_witness

ID = "offset-overflow"
# Grids of this many blocks are common, so a wrap below it is a warning.
_LIKELY_BLOCKS = 1 << 16
_TRAITS = Traits(holds_at_any_shape=True)
_EXPLANATION = """
    A block index is multiplied by a stride in 32 bits, and only then widened into an address. Past 4 GiB (or 2^31
    elements for `int`) the product wraps, and the block silently uses the memory of another.

    ```cpp
    size_t offset = blockIdx.x * kSlotBytes;            // wraps at block 16384 for 256 KiB slots
    size_t offset = size_t(blockIdx.x) * kSlotBytes;    // right
    ```

    The finding says at which block index the product wraps. It is a warning if that is within 65,536 blocks, and a
    note if it is later or the stride is a run-time value. The usual `blockIdx.x * blockDim.x + threadIdx.x` is not
    reported.
"""
_WIDE_STEPS = frozenset(["add", "sub", "or", "mul", "shl", "phi", "select", "addrspacecast", "inttoptr", "ptrtoint"])
_NARROW_STEPS = frozenset(["add", "sub", "or", "phi", "select", "freeze", "mul", "shl"])


@rule(ID, "warning", "A 32-bit product of a block index and a stride is widened too late.", _EXPLANATION, _TRAITS)
def check(facts: KernelFacts) -> Verdicts:
    sites, seen = facts.sites, set[Value]()
    for site in sites.all:
        for pointer in pointer_operands(site):
            if pointer in seen or sites.origins.spaces(pointer) != {"global"}:
                continue
            for index, is_signed in _narrow_indices(pointer, seen):
                yield from _check_index(facts, site, index, is_signed, seen)


def _narrow_indices(pointer: Value, seen: set[Value]) -> Iterator[tuple[Value, bool]]:
    """The 32-bit values that are widened into this address, each with whether it is read as signed."""
    pending = [pointer]
    while pending:
        value = pending.pop()
        if not isinstance(value, Instruction) or value in seen:
            continue
        seen.add(value)
        if value.opcode in ("zext", "sext") and value.operands[0].type.bits == 32:
            yield value.operands[0], value.opcode == "sext"
        elif value.opcode == "getelementptr":
            yield from ((index, True) for index in value.operands[1:] if index.type.bits == 32)
            pending += [operand for operand in value.operands if operand.type.bits == 64]
        elif value.opcode in _WIDE_STEPS or (value.opcode == "call" and value.callee == RESTRICT):
            pending += [operand for operand in value.operands if operand.type.bits == 64]


def _check_index(
    facts: KernelFacts, site: Instruction, index: Value, is_signed: bool, seen: set[Value]
) -> Iterator[Finding]:
    pending = [index]
    while pending:
        value = pending.pop()
        if not isinstance(value, Instruction) or value in seen or value.opcode not in _NARROW_STEPS:
            continue
        seen.add(value)
        is_product = value.opcode in ("mul", "shl") and value.type.kind == "int" and value.block
        frame = facts.trace.frames.get(value.block) if is_product and value.block else None
        if frame and (verdict := _check_product(facts, site, value, frame, is_signed)):
            yield verdict
        else:
            pending += value.operands


def _check_product(
    facts: KernelFacts, site: Instruction, product: Instruction, frame: Frame, is_signed: bool
) -> Finding | None:
    values, limit = facts.trace.values, 1 << 32 - is_signed
    scaled = _block_factor(facts, values.number(product, frame))
    wraps_at = None
    if scaled:
        index, factor = scaled
        label = index.label
        if factor <= MAX_BLOCK_THREADS:
            return None
        wraps_at = -(-limit // factor)
        if not _is_reached(facts, site, index, wraps_at):
            return None
        message = f"this 32-bit product of {label} and {factor:,} wraps at {label} = {wraps_at:,}"
    else:
        a, b = (values.number(operand, frame) for operand in product.operands)
        pairs = [(_block_factor(facts, ours), theirs) for ours, theirs in ((a, b), (b, a))]
        found = next(((scaled, stride) for scaled, stride in pairs if scaled and _is_stride(stride)), None)
        if found is None or product.opcode != "mul":
            return None
        (index, factor), stride = found
        label = index.label
        name = stride.label if isinstance(stride, Term) and stride.label else "the stride"
        message = f"this 32-bit product wraps once {label} times {name} reaches {-(-limit // factor):,}"
    is_likely = wraps_at is not None and wraps_at <= _LIKELY_BLOCKS
    use = next((event for event in facts.trace.events if event.instruction is site), None)
    return finding(
        ID,
        "warning" if is_likely else "note",
        facts.places.of(product),
        message + ", before it is widened into an address",
        related=[at(facts, use, "the address is used here")] if use else [],
        remedy="make one factor 64 bits wide before multiplying",
        assumptions=[f"the grid has more than {wraps_at:,} blocks"] if is_likely else [],
        details={"wraps_at": wraps_at},
    )


def _is_reached(facts: KernelFacts, site: Instruction, index: Term, block: int) -> bool:
    """Whether a block with that index can get to the access; a test of the index may keep it away."""
    count = facts.launch.grid[index.grid.axis] if facts.launch.grid and index.grid else None
    if count is not None and count <= block:
        return False
    guard = next((event.guard for event in facts.trace.events if event.instruction is site), facts.guards.false)
    fixed = {index: block}
    return bool(guard.may) and isinstance(
        find_witness(facts.guards, [(guard, lowest(guard.may))], fixed=fixed), Witness
    )


def _block_factor(facts: KernelFacts, value: Number) -> tuple[Term, int] | None:
    """The block index with the largest constant factor in a 32-bit value."""
    factors = facts.footprints.linear(value, 32).factors
    blocks = [(term, abs(factor)) for term, factor in factors.items() if term.is_block_index]
    return max(blocks, key=lambda each: each[1], default=None)


def _is_stride(value: Number) -> bool:
    if isinstance(value, int) or flags_of(value) & (VARYING | DATA | BEYOND):
        return False
    return not any(term.is_block_index or term.is_block_count for term in inputs_of(value))
