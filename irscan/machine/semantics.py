"""Executes the integer instructions that conditions, lane masks and LDS addresses are made of. Others give unknowns."""

import re
from collections.abc import Callable, Hashable
from functools import cache, reduce

import numpy as np

from irscan.machine.instructions import Instruction, Part, signed16
from irscan.machine.intervals import WORD
from irscan.machine.registers import EXEC, SCC, VCC, VGPR, Operand, members
from irscan.machine.values import (
    BY_LANE,
    BY_WAVE,
    DATA,
    DOUBLE_WORD,
    Choice,
    Lanes,
    Term,
    Value,
    Values,
    as_array,
    flags_of,
    split_sum,
)

_Apply = Callable[..., Value]
_LOW_16, _LOW_24 = 0xFFFF, 0xFFFFFF
_SUBWORDS = re.compile(r"dst_sel:DWORD dst_unused:\w+ src0_sel:(\w+)(?: src1_sel:(\w+))?")


def _mul24(f: _Apply, a: Value, b: Value) -> Value:
    return f("mul", f("and", a, _LOW_24), f("and", b, _LOW_24))


def _mul24_signed(f: _Apply, a: Value, b: Value) -> Value:
    return f("mul", f("ashr", f("shl", a, 8), 8), f("ashr", f("shl", b, 8), 8))


def _field(f: _Apply, value: Value, start: Value, width: Value) -> Value:
    return f("and", f("shr", value, start), f("sub", f("shl", 1, width), 1))


def _subword(f: _Apply, value: Value, selection: str) -> Value:
    """`selection` is `DWORD`, or such as `BYTE_1`."""
    if selection == "DWORD":
        return value
    bits = 8 if selection.startswith("BYTE") else 16
    return _field(f, value, bits * int(selection[-1]), bits)


_ARITHMETIC: dict[str, Callable[..., Value]] = {
    r"v_mov_b32|v_accvgpr_\w+": lambda f, a: a,
    r"[sv]_add(k?_co|k|_nc)?_[iu]32": lambda f, a, b: f("add", a, b),
    r"[sv]_sub(_co|_nc)?_[iu]32": lambda f, a, b: f("sub", a, b),
    r"v_subrev(_co|_nc)?_u32": lambda f, a, b: f("sub", b, a),
    r"s_mulk?_i32|v_mul_lo_u32": lambda f, a, b: f("mul", a, b),
    r"[sv]_mul_hi_u32": lambda f, a, b: f("mul_high", a, b),
    r"v_mul_u32_u24": _mul24,
    r"v_mul_i32_i24": _mul24_signed,
    r"v_mad_u32_u24": lambda f, a, b, c: f("add", _mul24(f, a, b), c),
    r"v_mad_i32_i24": lambda f, a, b, c: f("add", _mul24_signed(f, a, b), c),
    r"v_mad(_co|_nc)?_(u64_u32|i64_i32|u32)": lambda f, a, b, c: f("add", f("mul", a, b), c),
    r"s_lshl_b32": lambda f, a, b: f("shl", a, b),
    r"s_lshr_b32": lambda f, a, b: f("shr", a, b),
    r"s_ashr_i32": lambda f, a, b: f("ashr", a, b),
    r"v_lshlrev_b32": lambda f, a, b: f("shl", b, a),
    r"v_lshrrev_b32": lambda f, a, b: f("shr", b, a),
    r"v_ashrrev_i32": lambda f, a, b: f("ashr", b, a),
    r"s_lshl1_add_u32": lambda f, a, b: f("add", f("shl", a, 1), b),
    r"s_lshl2_add_u32": lambda f, a, b: f("add", f("shl", a, 2), b),
    r"s_lshl3_add_u32": lambda f, a, b: f("add", f("shl", a, 3), b),
    r"s_lshl4_add_u32": lambda f, a, b: f("add", f("shl", a, 4), b),
    r"v_lshl_add_u(32|64)": lambda f, a, b, c: f("add", f("shl", a, b), c),
    r"v_add_lshl_u32": lambda f, a, b, c: f("shl", f("add", a, b), c),
    r"v_lshl_or_b32": lambda f, a, b, c: f("or", f("shl", a, b), c),
    r"v_and_or_b32": lambda f, a, b, c: f("or", f("and", a, b), c),
    r"v_add3_u32": lambda f, a, b, c: f("add", f("add", a, b), c),
    r"v_or3_b32": lambda f, a, b, c: f("or", f("or", a, b), c),
    r"v_xor3_b32": lambda f, a, b, c: f("xor", f("xor", a, b), c),
    r"v_xad_u32": lambda f, a, b, c: f("add", f("xor", a, b), c),
    r"v_and_b32": lambda f, a, b: f("and", a, b),
    r"v_or_b32": lambda f, a, b: f("or", a, b),
    r"v_xor_b32": lambda f, a, b: f("xor", a, b),
    r"v_not_b32": lambda f, a: f("xor", a, WORD),
    r"v_bfe_u32": _field,
    r"s_bfe_u32": lambda f, a, b: _field(f, a, f("and", b, 31), f("shr", b, 16)),
    r"v_add(_nc)?_u16": lambda f, a, b: f("and", f("add", a, b), _LOW_16),
    r"v_sub(_nc)?_u16": lambda f, a, b: f("and", f("sub", a, b), _LOW_16),
    r"v_mul_lo_u16": lambda f, a, b: f("and", f("mul", a, b), _LOW_16),
    r"v_mad(_legacy)?_u16": lambda f, a, b, c: f("and", f("add", f("mul", a, b), c), _LOW_16),
    r"v_lshlrev_b16": lambda f, a, b: f("and", f("shl", b, a), _LOW_16),
    r"v_lshrrev_b16": lambda f, a, b: f("shr", f("and", b, _LOW_16), a),
    r"v_mul_hi_u32_u24": lambda f, a, b: f("mul_high", f("and", a, _LOW_24), f("and", b, _LOW_24)),
    r"[sv]_min_u32": lambda f, a, b: f("either", f("below", a, b), a, b),
    r"[sv]_max_u32": lambda f, a, b: f("either", f("below", a, b), b, a),
    r"[sv]_min_i32": lambda f, a, b: f("either", f("less", a, b), a, b),
    r"[sv]_max_i32": lambda f, a, b: f("either", f("less", a, b), b, a),
}
"""What gives the low 32 bits of the first result."""
_BITWISE = re.compile(r"s_(n?and|n?or|xn?or|not)(?:n([12])|_not([01]))?(_saveexec)?_b(32|64)")
_COMPARISON = re.compile(r"[sv]_cmp[kx]?_(eq|lg|ne|lt|le|gt|ge)_([iu])(32|64)")


@cache
def _arithmetic(name: str) -> Callable[..., Value] | None:
    return next((function for pattern, function in _ARITHMETIC.items() if re.fullmatch(pattern, name)), None)


class Registers:
    """The registers of the waves on one path. `origin` makes the unknowns that arise on it different from others."""

    def __init__(self, values: Values, held: dict[int, Value], origin: Hashable) -> None:
        self.values = values
        self.held = held
        self._origin = origin
        self._address = 0
        self._writes: list[tuple[int, Value]] = []

    @property
    def exec(self) -> Value:
        return self.mask(EXEC)

    def mask(self, first: int) -> Value:
        return self._bits(Operand(first, self.values.wave_size // 32), self.values.wave_size)

    def number(self, operand: Operand, offset: int = 0) -> Value:
        """32 bits of an operand."""
        if not operand.width:
            return self._unknown(-1, 0) if operand.constant is None else operand.constant >> 32 * offset & WORD
        value = self._held(operand.first + offset)
        if not operand.is_vector:
            return self._as_number(value)
        if isinstance(value, Term) and value.name == "select" and value.arguments[0] == self.exec:
            return value.arguments[1]
        return value

    def number_in(self, register: int) -> Value:
        return self.number(Operand(register, 1))

    def is_nonzero(self, bits: Value, width: int) -> Value:
        name = "equal64" if width == 64 else "equal"
        return self.values.apply("xor", self.values.apply(name, self._as_number(bits), 0), 1)

    def execute(self, instruction: Instruction, needed: int) -> None:
        """`needed` holds those of the registers that it writes whose values matter."""
        self._address, self._writes = instruction.address, []
        for part in instruction.operation.parts:
            if part.form.barrier:
                # Exactly one wave is the first to arrive, and it does not matter which.
                self._writes.append((SCC, self.values.apply("equal", self.values.wave_numbers, 0)))
            elif not part.form.queues and not any(each.is_modified for each in (*part.results, *part.sources)):
                self._compute(part, needed)
        computed = dict(self._writes)
        for register in members(needed):
            if register not in computed:
                computed[register] = self._opaque(instruction, register)
        exec_mask = self.exec if any(register >= VGPR for register in computed) else 0
        for register, value in computed.items():
            if register >= VGPR and register in self.held:
                value = self.values.apply("select", exec_mask, value, self.held[register])
            self.held[register] = value

    def _held(self, register: int) -> Value:
        if register not in self.held:
            self.held[register] = self._unknown(register, BY_LANE | BY_WAVE if register >= VGPR else BY_WAVE)
        return self.held[register]

    def _unknown(self, register: int, flags: int) -> Term:
        return self.values.symbol((self._origin, self._address, register), flags)

    def _as_number(self, value: Value) -> Value:
        return self.values.term("ballot", value, is_scalar=True) if flags_of(value) & BY_LANE else value

    def _bits(self, operand: Operand, width: int) -> Value:
        """A scalar operand that may be a lane mask."""
        if not operand.width:
            return self._unknown(-1, 0) if operand.constant is None else operand.constant & (1 << width) - 1
        low = self._held(operand.first)
        return self.values.apply("pair", low, self._held(operand.first + 1)) if width == 64 else low

    def _write(self, first: int, value: Value, width: int = 32) -> None:
        if width == 64:
            self._writes += [(first, self.values.apply("low", value)), (first + 1, self.values.apply("high", value))]
        else:
            self._writes.append((first, value))

    def _opaque(self, instruction: Instruction, register: int) -> Value:
        operation, is_vector = instruction.operation, register >= VGPR
        part, form = operation.parts[0], operation.form
        is_load = bool(form.queues)
        if (is_load and not form.name.startswith("s_")) or form.name.startswith("v_readlane"):
            return self._unknown(register, DATA | BY_WAVE | (BY_LANE if is_vector else 0))
        if not operation.reads or re.search(r"glc|scope", part.modifiers) or form.keeps_old or form.control:
            is_uniform = form.name.startswith("s_") and not re.search(r"HW_ID|time", operation.text)
            value = self._unknown(register, 0 if is_uniform else BY_WAVE | BY_LANE)
        else:
            sources = [each for one in operation.parts for each in one.sources]
            numbers = [self.number(each, word) for each in sources for word in range(min(each.width, 4) or 1)]
            if operation.reads >> SCC & 1:
                numbers.append(self._held(SCC))
            position = register - part.results[0].first if part.results and register != SCC else "scc"
            name = f"{form.name} {part.modifiers} {position}"
            crosses_lanes = re.search(r"dpp|perm|mfma|wmma|mbcnt", form.name)
            value = self.values.term(name, *numbers, flags=BY_LANE | BY_WAVE if crosses_lanes else 0)
        if register == SCC:
            return self.is_nonzero(value, 32)
        return value if is_vector else self._as_number(value)

    def _compute(self, part: Part, needed: int) -> None:
        name, f = part.form.name, self.values.apply
        if name.startswith("v_bitop"):
            self._truth_table(part)
        elif selection := _SUBWORDS.fullmatch(part.modifiers):
            if function := _arithmetic(name.removesuffix("_sdwa")):
                sources = [
                    _subword(f, self.number(a), b) for a, b in zip(part.sources, selection.groups(), strict=False)
                ]
                self._write(part.results[0].first, function(f, *sources))
        elif part.modifiers:
            return
        elif function := _arithmetic(name):
            sources = [self.number(each) for each in part.sources]
            if re.match("s_(add|mul)k", name):
                sources = [self.number(part.results[0]), signed16(part.sources[0].constant or 0) & WORD]
            self._write(part.results[0].first, result := function(f, *sources))
            if needed >> SCC & 1:
                self._carry(name, sources, result)
        elif bitwise := _BITWISE.fullmatch(name):
            self._bitwise(part, bitwise, needed)
        elif name.startswith("v_cmp") or _COMPARISON.fullmatch(name):
            self._compare(part)
        elif name.startswith("s_"):
            self._other_scalar(part)
        else:
            self._other_vector(part)

    def _carry(self, name: str, sources: list[Value], result: Value) -> None:
        if re.fullmatch("s_add(_co)?_u32", name):
            self._write(SCC, self.values.apply("below", result, sources[0]))
        elif re.fullmatch("s_sub(_co)?_u32", name):
            self._write(SCC, self.values.apply("below", *sources))
        elif re.fullmatch("s_(lshl_b|lshr_b|ashr_i|bfe_u)32", name):
            self._write(SCC, self.is_nonzero(result, 32))

    def _bitwise(self, part: Part, spelling: re.Match[str], needed: int) -> None:
        kind, older, newer, saves, digits = spelling.groups()
        width, f = int(digits), self.values.apply
        suffix, ones = ("64", DOUBLE_WORD) if width == 64 else ("", WORD)
        sources = [self._bits(each, width) for each in part.sources]
        if saves:
            sources.append(self._bits(Operand(EXEC, width // 32), width))
            self._write(part.results[0].first, sources[-1], width)
        if older or newer:
            negated = int(older) - 1 if older else int(newer)
            sources[negated] = f("xor" + suffix, sources[negated], ones)
        result = sources[0] if kind == "not" else f(kind.replace("nand", "and").replace("nor", "or") + suffix, *sources)
        if kind in ("not", "nand", "nor", "xnor"):
            result = f("xor" + suffix, result, ones)
        self._write(EXEC if saves else part.results[0].first, result, width)
        if needed >> SCC & 1:
            self._write(SCC, self.is_nonzero(result, width))

    def _compare(self, part: Part) -> None:
        name, f = part.form.name, self.values.apply
        holds = self._comparison(part)
        if name.startswith("s_"):
            self._write(SCC, holds)
            return
        width = self.values.wave_size
        mask = f("and64" if width == 64 else "and", f("mask", holds), self.exec)
        for first in (*(each.first for each in part.results if each.width), *([EXEC] if "cmpx" in name else [])):
            self._write(first, mask, width)

    def _comparison(self, part: Part) -> Value:
        name, f = part.form.name, self.values.apply
        spelling = _COMPARISON.fullmatch(name)
        if not spelling or (spelling[3] == "64" and spelling[1] not in ("eq", "lg", "ne")):
            numbers = [self.number(each, word) for each in part.sources for word in range(each.width or 1)]
            return self.values.within(self.values.term(name.replace("cmpx", "cmp"), *numbers), ((1, WORD),))
        relation, sign, width = spelling.groups()
        first, second = (self.number(each) for each in part.sources)
        if name.startswith("s_cmpk") and sign == "i":
            second = signed16(part.sources[1].constant or 0) & WORD
        if width == "64" and name.startswith("s_"):
            holds = f("equal64", *(self._as_number(self._bits(each, 64)) for each in part.sources))
        elif width == "64":
            holds = f("and", f("equal", first, second), f("equal", *(self.number(each, 1) for each in part.sources)))
        elif relation in ("eq", "lg", "ne"):
            holds = f("equal", first, second)
        else:
            operands = (first, second) if relation in ("lt", "ge") else (second, first)
            holds = f("less" if sign == "i" else "below", *operands)
        return f("xor", holds, 1) if relation in ("lg", "ne", "ge", "le") else holds

    def _other_scalar(self, part: Part) -> None:
        name, f = part.form.name, self.values.apply
        width = 64 if name.endswith("b64") else 32
        if name in ("s_mov_b32", "s_mov_b64"):
            self._write(part.results[0].first, self._bits(part.sources[0], width), width)
        elif name == "s_movk_i32":
            self._write(part.results[0].first, signed16(part.sources[0].constant or 0) & WORD)
        elif name.startswith(("s_cselect_b", "s_cmov_b")):
            yes, no = (self._bits(each, width) for each in (*part.sources, *part.results)[:2])
            self._write(part.results[0].first, self.values.either(self._held(SCC), yes, no), width)
        elif name in ("s_bitcmp0_b32", "s_bitcmp1_b32"):
            value, position = map(self.number, part.sources)
            is_set = self.is_nonzero(f("and", value, f("shl", 1, position)), 32)
            self._write(SCC, f("xor", is_set, int(name == "s_bitcmp0_b32")))

    def _other_vector(self, part: Part) -> None:
        name, values = part.form.name, self.values
        if name == "v_cndmask_b32":
            no, yes = map(self.number, part.sources[:2])
            # The half of a dual instruction does not name its mask.
            mask = self._bits(part.sources[2], values.wave_size) if part.sources[2:] else self.mask(VCC)
            self._write(part.results[0].first, values.apply("select", mask, yes, no))
        elif name == "v_readfirstlane_b32":
            self._write(part.results[0].first, self._first_lane(self.number(part.sources[0])))
        elif name.startswith("v_mbcnt") and self.number(part.sources[0]) == WORD:
            lanes = values.lane_numbers.astype(np.int64) - (32 if "_hi_" in name else 0)
            below = values.lanes(np.clip(lanes, 0, 32))
            self._write(part.results[0].first, values.apply("add", below, self.number(part.sources[1])))

    def _first_lane(self, value: Value) -> Value:
        active = self.exec
        if not flags_of(value) & BY_LANE:
            return value
        if not isinstance(value, Choice) and isinstance(active, int | Lanes):
            unknown, known = split_sum(value)
            if unknown is None or not unknown.flags & BY_LANE:
                is_active, numbers = np.broadcast_arrays(
                    as_array(active) >> self.values.lane_numbers & 1, as_array(known)
                )
                first = np.take_along_axis(numbers, is_active.argmax(axis=1)[:, None], axis=1)
                return self.values.apply("add", unknown or 0, self.values.lanes(first))
        return self.values.term("first lane", value, active, is_scalar=True)

    def _truth_table(self, part: Part) -> None:
        table = re.search(r"bitop3:(\w+)", part.modifiers)
        if not part.form.name.endswith("b32") or not table:
            return
        f, sources = self.values.apply, [*map(self.number, part.sources), 0][:3]
        result: Value = 0
        for row in range(8):
            if int(table[1], 0) >> row & 1:
                inputs = (f("xor", each, 0 if row >> 2 - at & 1 else WORD) for at, each in enumerate(sources))
                result = f("or", result, reduce(lambda a, b: f("and", a, b), inputs))
        self._write(part.results[0].first, result)
