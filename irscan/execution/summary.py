"""The value of a loop variable in the iteration that stands for all those not run one by one."""

from dataclasses import replace
from typing import TYPE_CHECKING

from irscan.execution.algebra import Result
from irscan.execution.events import Pointer
from irscan.execution.frames import Frame
from irscan.ir.model import Block, Instruction, Value
from irscan.program.cfg import Cfg, Loop
from irscan.symbolic.nodes import BEYOND, Guard, Number

if TYPE_CHECKING:
    from irscan.execution.values import Path, Values

_MAX_DEPENDENCIES = 400


def later_value(values: "Values", phi: Instruction, frame: Frame, path: "Path") -> Result:
    """Exact for a variable that is constant, alternates or counts; otherwise unknown but for its uniformity."""
    assert frame.previous is not None
    terms, algebra, bits = values.terms, values.algebra, phi.type.at(path)[0].bits

    def upcoming(variable: Instruction) -> Result:
        return values.phi(variable, frame.incoming[frame.loop.header], path if variable is phi else ())

    def repeats(earlier: Frame | None) -> bool:
        if earlier is None or values.of(phi, earlier, path) != now:
            return False
        others = _loop_variables(values.cfg, phi, frame.loop)
        return others is not None and all(values.of(other, earlier) == upcoming(other) for other in others)

    now, before = upcoming(phi), values.of(phi, frame.previous, path)
    extra_rounds = terms.leaf(("rounds", frame), 64, BEYOND)
    if repeats(frame.previous):
        return now
    if repeats(frame.previous.previous):
        return algebra.choose(terms.compare("eq", 64, terms.binary("and", 64, extra_rounds, 1), 0), bits, now, before)

    def extrapolate(last: Number, previous: Number, width: int) -> Number:
        if not _counts(phi, frame.loop) or width > 64:
            return algebra.unknown(width, BEYOND | algebra.flags(now) | algebra.flags(before))
        rounds = terms.cast("trunc", 64, width, extra_rounds)
        step = terms.binary("sub", width, last, previous)
        return terms.binary("add", width, last, terms.binary("mul", width, rounds, step))

    if isinstance(now, Pointer):
        earlier = {address.object: address.offset for address in algebra.pointer(before, phi.type).addresses}
        offsets = [extrapolate(address.offset, earlier.get(address.object, 0), 64) for address in now.addresses]
        return Pointer(tuple(replace(old, offset=new) for old, new in zip(now.addresses, offsets, strict=True)))
    if isinstance(now, Guard):
        return algebra.condition(algebra.unknown(1, BEYOND | now.flags))
    return extrapolate(now, algebra.number(before, bits), bits)


def _is_inside(value: Value, loop: Loop) -> bool:
    return isinstance(value, Instruction) and value.block in loop.blocks


def _is_invariant(value: Value, loop: Loop, depth: int = 12) -> bool:
    if not isinstance(value, Instruction) or value.block not in loop.blocks:
        return True
    is_fixed = value.opcode not in ("phi", "load", "atomicrmw", "cmpxchg")
    return depth > 0 and is_fixed and all(_is_invariant(operand, loop, depth - 1) for operand in value.operands)


def _counts(phi: Instruction, loop: Loop) -> bool:
    """Whether every iteration adds the same amount to the variable."""
    updates = {value for value, source in zip(phi.operands, phi.labels, strict=True) if source in loop.blocks}
    if len(updates) != 1:
        return False
    value, seen = updates.pop(), set()
    while value is not phi:
        if not isinstance(value, Instruction) or value in seen:
            return False
        seen.add(value)
        changing = list({each: None for each in value.operands if not _is_invariant(each, loop)})
        if value.opcode == "phi":
            # Leaving a scope by `break` or `continue` joins the updated and the old value; only the former loops.
            changing = [each for each in changing if each is not phi]
        elif (
            value.opcode not in ("add", "zext", "sext", "trunc") and changing != value.operands[:1]
        ) or value.opcode not in ("add", "sub", "getelementptr", "zext", "sext", "trunc"):
            return False
        if len(changing) != 1 or (value.opcode == "add" and value.operands[0] is value.operands[1]):
            return False
        value = changing[0]
    return True


def _deciding_branch(cfg: Cfg, block: Block) -> Instruction:
    while len(block.successors) == 1 and len(cfg.predecessors[block]) == 1:
        block = cfg.predecessors[block][0]
    return block.terminator


def _loop_variables(cfg: Cfg, phi: Instruction, loop: Loop) -> list[Instruction] | None:
    """The other variables of the loop that the next value of `phi` depends on, or None if there is too much."""
    seen, pending = {phi}, [phi]
    while pending:
        instruction = pending.pop()
        sources = list(instruction.operands)
        if instruction.opcode == "phi" and instruction.block is not loop.header and len(set(sources)) > 1:
            sources += [_deciding_branch(cfg, source) for source in instruction.labels]
        for source in sources:
            if isinstance(source, Instruction) and _is_inside(source, loop) and source not in seen:
                seen.add(source)
                pending.append(source)
        if len(seen) > _MAX_DEPENDENCIES:
            return None
    return [each for each in seen if each.opcode == "phi" and each.block is loop.header and each is not phi]
