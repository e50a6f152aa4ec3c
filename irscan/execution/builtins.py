"""The results of calls that patterns describe: thread ids, lane operations and integer intrinsics."""

from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from irscan.execution.algebra import Result
from irscan.execution.events import MemoryObject, NoaliasCall, Pointer
from irscan.execution.frames import Frame
from irscan.execution.launch import Launch
from irscan.ir.model import Instruction, is_undefined
from irscan.lowering.skeleton import RESTRICT
from irscan.patterns.model import Effect, Operands
from irscan.patterns.vocabulary import VALUE_EFFECTS
from irscan.program.sites import Sites
from irscan.symbolic.arithmetic import from_bitset, ones, signed
from irscan.symbolic.nodes import CROSS, DATA, VARYING, Grid, Guard, Number, Term

if TYPE_CHECKING:
    from irscan.execution.values import Path, Values

_GRID_VALUES = {"block_id": Grid.BLOCK_INDEX, "block_count": Grid.BLOCK_COUNT, "cluster_rank": Grid.CLUSTER_RANK}
_PER_AXIS = ("thread_id", "block_size", "global_id", *_GRID_VALUES)


class Builtins:
    def __init__(self, values: "Values", sites: Sites, launch: Launch) -> None:
        self._values = values
        self._sites = sites
        self._launch = launch
        self._terms = values.terms
        self._threads = np.arange(launch.threads, dtype=np.uint64)
        self.noalias_calls: dict[tuple[Instruction, Frame], NoaliasCall] = {}
        self.reads_shape = False
        """Whether any value so far was computed from the block's size."""

    def operands(self, call: Instruction, frame: Frame) -> Operands:
        """Gives patterns the call's constant operands, as signed numbers."""

        def constant(index: int) -> int | None:
            if not 0 <= index < len(call.operands) or is_undefined(call.operands[index]):
                return None
            value, bits = self._values.number(call.operands[index], frame), call.operands[index].type.bits
            return signed(value, max(bits, 2)) if isinstance(value, int) else None

        return constant

    def lane(self, bits: int) -> Number:
        return self._terms.known(self._threads % np.uint64(self._launch.wave), bits)

    def result(self, call: Instruction, frame: Frame, path: "Path") -> Result:
        values, algebra, bits = self._values, self._values.algebra, call.type.at(path)[0].bits
        if call.callee == RESTRICT:
            noalias_call, addresses = self.noalias_calls[call, frame], values.pointer(call.operands[0], frame).addresses
            return Pointer(
                tuple(replace(each, noalias_calls=(*each.noalias_calls, noalias_call)) for each in addresses)
            )
        effects = self._sites.effects(call)
        effect = next((each for each in effects if each.name in VALUE_EFFECTS), None)
        result = None
        if effect and (path or call.type.kind != "vector" or effect.name == "pure"):
            result = self._described(effect, call, frame, path, bits)
        if result is not None:
            return result
        if (effect and effect.name == "pure") or ("asm" in call.keywords and not effects and call.operands):
            is_integer_assembly = "asm" in call.keywords and call.type.kind != "float"
            operands = [values.of(operand, frame) for operand in call.operands]
            return algebra.function_of((call.callee, path), bits, operands, DATA * is_integer_assembly)
        if [each.name for each in effects] == ["global_read"]:
            operands = [values.of(operand, frame) for operand in call.operands]
            return algebra.function_of((call.callee, path, frame), bits, operands, DATA)
        return values.memory.observed(call, frame, path)

    def _described(self, effect: Effect, call: Instruction, frame: Frame, path: "Path", bits: int) -> Result | None:
        terms, wave, constants = self._terms, self._launch.wave, self.operands(call, frame)

        def operand(name: str) -> Result:
            index = effect.operand(name) or 0
            if index >= len(call.operands):
                return self._values.algebra.unknown(bits)
            return self._values.of(call.operands[index], frame, path)

        match effect.name:
            case name if name in _PER_AXIS:
                axis = effect.number("axis", constants)
                return self.per_axis(name, axis, bits) if axis in (0, 1, 2) else None
            case "thread_number":
                return terms.known(self._threads, bits)
            case "lane_id":
                return self.lane(bits)
            case "wave_id":
                return terms.known(self._threads // np.uint64(wave), bits)
            case "wave_size":
                return wave
            case "first_wave":
                # Any wave may arrive first; what matters is that exactly one does.
                return terms.guards.of_threads(ones(min(wave, terms.threads)))
            case "lanes_below":
                return self._lanes_below(operand("mask"), operand("plus"), effect.number("first", constants) or 0)
            case "first_lane":
                return self.first_lane(operand("value"), frame.guard(call))
            case "same":
                return operand("value")
            case "in_space":
                return self._in_space(operand("pointer"), effect.word("space"))
            case "uniform":
                return terms.leaf((call.callee, constants(0)), bits)
            case "reduced":
                return self._values.algebra.unknown(bits, DATA)
            case "launch_data":
                layout = {name: effect.number(name, constants) or 0 for name in effect.arguments}
                return self._values.algebra.point_at(self._values.objects.launch_data(layout))
            case "operation":
                return self._operation(effect.word("name"), call, frame, path, bits)
        return None

    def per_axis(self, name: str, axis: int, bits: int) -> Number:
        """The value of an effect such as `block_id` along one axis. A subclass may know more of the launch."""
        terms, shape = self._terms, self._launch.shape
        if name == "block_size":
            self.reads_shape = True
            return shape[axis]
        if name == "thread_id":
            below = (1, shape[0], shape[0] * shape[1])[axis]
            return terms.known(self._threads // np.uint64(below) % np.uint64(shape[axis]), bits)
        if name == "global_id":
            start = terms.binary("mul", bits, self.per_axis("block_id", axis, bits), shape[axis])
            return terms.binary("add", bits, start, self.per_axis("thread_id", axis, bits))
        value = terms.grid_value(_GRID_VALUES[name], axis)
        if name == "block_count":
            terms.guards.require(terms.compare("ne", 32, value, 0))
            terms.guards.require(terms.compare("ult", 32, self.per_axis("block_id", axis, 32), value))
        return terms.cast("zext" if bits > 32 else "trunc", 32, bits, value)

    def launch_field(self, data: MemoryObject, offset: Number, size: int) -> Number | None:
        """A field of the dispatch packet or the implicit arguments. Blocks are taken to be whole."""
        if isinstance(offset, Term):
            # The device library picks the offset of the size or of the last block's remainder.
            return self.launch_field(data, min(offset.args[1:]), size) if offset.choices == 2 else None
        sizes = b"".join(extent.to_bytes(2, "little") for extent in self._launch.shape)
        if 0 <= (start := offset - data.layout["block_size"]) <= len(sizes) - size:
            self.reads_shape = True
            return int.from_bytes(sizes[start : start + size], "little")
        if size == 4 and (start := offset - data.layout.get("block_count", -99)) in (0, 4, 8):
            return self.per_axis("block_count", start // 4, 32)
        return 0 if 0 <= offset - data.layout.get("remainder", -99) < len(sizes) else None

    def _in_space(self, pointer: Result, space: str) -> Guard | None:
        if not isinstance(pointer, Pointer):
            return None
        guards = self._terms.guards
        return reduce(
            guards.either, (each.when for each in pointer.addresses if each.object.space == space), guards.false
        )

    def _lanes_below(self, mask: Result, plus: Result, first: int) -> Number:
        terms, algebra = self._terms, self._values.algebra
        lanes = np.clip((self._threads % np.uint64(self._launch.wave)).astype(np.int64) - first, 0, 32)
        below = terms.known(((1 << lanes) - 1).astype(np.uint64), 32)
        count = terms.binary("ctpop", 32, terms.binary("and", 32, algebra.number(mask, 32), below), 0)
        return terms.binary("add", 32, count, algebra.number(plus, 32))

    def first_lane(self, value: Result, active: Guard) -> Result:
        if isinstance(value, Pointer):
            offsets = [self.first_lane(address.offset, active) for address in value.addresses]
            moved = zip(value.addresses, offsets, strict=True)
            return Pointer(tuple(replace(a, offset=self._values.algebra.number(b, 64)) for a, b in moved))
        if isinstance(value, int) or not value.flags & VARYING:
            return value
        if isinstance(value, Term) and value.op == "lanes":
            wave, is_active = self._launch.wave, from_bitset(active.may, self._terms.threads)
            firsts = [start + is_active[start : start + wave].argmax() for start in range(0, len(is_active), wave)]
            return self._terms.known(np.repeat(value.lanes[firsts], wave)[: len(is_active)], value.bits)
        if isinstance(value, Term) and not value.flags & DATA and value.op not in ("select", "leaf"):
            # Each part is taken from the same lane.
            parts = [self._values.algebra.number(self.first_lane(arg, active), value.bits) for arg in value.args]
            if len(parts) == 1:
                return self._terms.cast(value.op, value.args[0].bits, value.bits, parts[0])
            return self._terms.binary(value.op, value.bits, parts[0], parts[1])
        return self._values.algebra.function_of("first lane", getattr(value, "bits", 1), [value], CROSS)

    def _operation(self, name: str, call: Instruction, frame: Frame, path: "Path", bits: int) -> Number | None:
        terms, values = self._terms, self._values
        count = {"abs": 1, "ctpop": 1, "ctlz": 1, "cttz": 1, "bitreverse": 1, "ubfe": 3, "mad": 3}.get(name, 2)
        used = call.operands[:count]
        if len(used) < count or any(operand.type.bits != call.type.bits for operand in used) or bits < 2:
            return None
        a, b, *rest = [values.algebra.number(values.of(operand, frame, path), bits) for operand in used] + [0]
        if name == "mad":
            return terms.binary("add", bits, terms.binary("mul", bits, a, b), rest[0])
        if name != "ubfe":
            return terms.binary(name, bits, a, b)
        mask = terms.binary("sub", bits, terms.binary("shl", bits, 1, rest[0]), 1)
        return terms.binary("and", bits, terms.binary("lshr", bits, a, b), mask)
