"""Follows the arithmetic by which a long branch or a call computes its target from the program counter."""

from irscan.machine.instructions import Operation, Part
from irscan.machine.listing import Run
from irscan.machine.registers import SCC, VGPR, Operand, members

Known = frozenset[tuple[int, int]]
"""The scalar registers that hold a part of a code address, with their values."""

_WORD = 0xFFFFFFFF
_SCALARS = (1 << VGPR) - 1
_GET_PC = ("s_getpc_b64", "s_get_pc_i64")
_ADD = ("s_add_u32", "s_add_i32", "s_add_co_u32", "s_add_co_i32")
_ADD_WITH_CARRY = ("s_addc_u32", "s_add_co_ci_u32")
_SUBTRACT = ("s_sub_u32", "s_sub_i32", "s_sub_co_u32", "s_sub_co_i32")
_SUBTRACT_WITH_BORROW = ("s_subb_u32", "s_sub_co_ci_u32")


def reads_pc(run: Run) -> bool:
    return any(instruction.operation.form.name in _GET_PC for instruction in run.instructions)


def after_run(run: Run, before: Known, unresolved: set[int]) -> dict[int, int]:
    """What is known when the last instruction of the run starts to execute, or after it if that is no jump."""
    values = dict(before)
    for address, operation in run.instructions:
        if operation.form.control:
            break
        if not operation.writes & _SCALARS:
            continue
        is_computed = operation.form.name.startswith("s_") and address + 4 not in unresolved
        computed = _compute(operation.parts[0], address, values) if is_computed else {}
        for register in members(operation.writes & _SCALARS):
            values.pop(register, None)
        values |= computed
    return values


def worth_keeping(values: dict[int, int], last: Operation, jump_registers: set[int]) -> frozenset[Known]:
    """Each address that a later jump may use, by itself, so that their combinations do not multiply."""
    if SCC in values and last.form.condition in ("scc0", "scc1"):
        # This branch is on the sign of a distance, in the middle of the sum.
        return frozenset([frozenset(each for each in values.items() if each[0] != SCC)])
    spent = last.reads if last.form.control == "set_pc" else last.writes if last.form.control else 0
    firsts = [each for each in values if each in jump_registers and each + 1 in values and not spent >> each & 1]
    pairs = [frozenset([(first, values[first]), (first + 1, values[first + 1])]) for first in firsts]
    return frozenset(pairs or [frozenset()])


def value_of(operand: Operand, values: dict[int, int]) -> int | None:
    if not operand.width:
        return operand.constant
    words = [values.get(operand.first + offset) for offset in range(operand.width)]
    known = [word << 32 * offset for offset, word in enumerate(words) if word is not None]
    return sum(known) if len(known) == operand.width else None


def _compute(part: Part, address: int, values: dict[int, int]) -> dict[int, int]:
    name = part.form.name
    if name in _GET_PC:
        return _spread(part.results[0], address + 4)
    # Generators write the distance to a label as a sum of two constants. Other constants are of no use here.
    if name not in _ADD and not any(operand.width for operand in part.sources):
        return {}
    numbers = [number for operand in part.sources if (number := value_of(operand, values)) is not None]
    if not numbers or len(numbers) < len(part.sources):
        return {}
    first, last, carry = numbers[0] & _WORD, numbers[-1] & _WORD, values.get(SCC)
    if name in _ADD or name in _SUBTRACT:
        carry = 0
    if carry is not None and name in (*_ADD, *_ADD_WITH_CARRY, *_SUBTRACT, *_SUBTRACT_WITH_BORROW):
        total = first + last + carry if name.startswith("s_add") else first - last - carry
        return _spread(part.results[0], total) | {SCC: int(total != total & _WORD)}
    if name in ("s_mov_b32", "s_mov_b64", "s_sext_i32_i16"):
        return _spread(part.results[0], numbers[0])
    if name in ("s_add_nc_u64", "s_sub_nc_u64"):
        return _spread(part.results[0], numbers[0] + (numbers[1] if name == "s_add_nc_u64" else -numbers[1]))
    if name == "s_abs_i32":
        return _spread(part.results[0], abs(_signed(first)))
    if name in ("s_cmp_ge_i32", "s_cmp_lt_i32"):
        return {SCC: int((_signed(first) >= _signed(last)) == (name == "s_cmp_ge_i32"))}
    return {}


def _signed(word: int) -> int:
    return (word ^ 1 << 31) - (1 << 31)


def _spread(operand: Operand, value: int) -> dict[int, int]:
    return {operand.first + offset: value >> 32 * offset & _WORD for offset in range(operand.width)}
