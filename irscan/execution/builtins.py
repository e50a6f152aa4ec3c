"""The results of calls that patterns describe: thread ids, lane operations and integer intrinsics."""

from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from irscan.core.errors import UnsupportedError
from irscan.execution.algebra import UNMODELLED, Result
from irscan.execution.events import Address, MemoryObject, NoaliasCall, Pointer
from irscan.execution.frames import Frame
from irscan.execution.lanes import SHUFFLES, Lanes
from irscan.execution.launch import Launch
from irscan.execution.loads import Observed
from irscan.execution.operations import operate
from irscan.ir.model import Instruction, is_undefined
from irscan.lowering.skeleton import RESTRICT
from irscan.patterns.model import Effect, Expression, Opaque, Operand, Operands, Operation
from irscan.patterns.vocabulary import BINARY_OPERATIONS, UNARY_OPERATIONS, VALUE_EFFECTS
from irscan.program.sites import Sites
from irscan.symbolic.arithmetic import ones, signed
from irscan.symbolic.nodes import CROSS, DATA, Grid, Guard, Number, Term

if TYPE_CHECKING:
    from irscan.execution.values import Path, Values

_GRID_VALUES = {"block_id": Grid.BLOCK_INDEX, "block_count": Grid.BLOCK_COUNT, "cluster_rank": Grid.CLUSTER_RANK}
_PER_AXIS = ("thread_id", "block_size", "global_id", *_GRID_VALUES)
_OPERATORS = {"|": "or", "&": "and", "<<": "shl", ">>": "lshr", "+": "add", "*": "mul"}
# The width at which assembly compares, and at which lanes are numbered.
_WORD = 32


class Builtins:
    def __init__(self, values: "Values", sites: Sites, launch: Launch) -> None:
        self._values = values
        self._sites = sites
        self._launch = launch
        self._terms = values.terms
        self._threads = np.arange(launch.threads, dtype=np.uint64)
        self._wave_ids: dict[int, Number] = {}
        self.lanes = Lanes(values.algebra, launch.wave)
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

    def result(self, call: Instruction, frame: Frame, path: "Path") -> Result:
        values, algebra, bits = self._values, self._values.algebra, call.type.at(path)[0].bits
        if call.callee == RESTRICT:
            noalias_call, addresses = self.noalias_calls[call, frame], values.pointer(call.operands[0], frame).addresses
            return Pointer(
                tuple(Address(x.when, x.object, x.offset, (*x.noalias_calls, noalias_call)) for x in addresses)
            )
        effects = self._sites.effects(call)
        if "asm" in call.keywords:
            output, inner = (path[0], path[1:]) if path and call.type.kind == "struct" else (0, path)
            effect = next((each for each in effects if each.output == output), None)
            if effect is None or (call.type.kind == "struct" and not path):
                return values.memory.observed(call, frame, path)
            return self.value(effect.arguments["value"], call, frame, bits, inner)
        effect = next((each for each in effects if each.name in VALUE_EFFECTS), None)
        result = None
        if effect and (path or call.type.kind != "vector" or effect.name == "pure"):
            result = self._described(effect, call, frame, path, bits)
        if result is not None:
            return result
        if [each.name for each in effects] == ["global_read"]:
            operands = [values.of(operand, frame) for operand in call.operands]
            return algebra.function_of((call.callee, path, frame), bits, operands, DATA)
        return values.memory.observed(call, frame, path)

    def value(self, expression: Expression, call: Instruction, frame: Frame, bits: int, path: "Path" = ()) -> Result:
        """What an effect's argument stands for in one run of a call, as a value of that many bits."""
        values, algebra = self._values, self._values.algebra
        result: Result | None = None
        match expression:
            case int() if not path:
                result = expression & ones(bits)
            case Operand(index) if 0 <= index < len(call.operands):
                operand = call.operands[index]
                if not path or operand.type.members:
                    result = self._resized(values.of(operand, frame, path), operand.type.at(path)[0].bits, bits)
            case Operation(symbol, left, right) if not path:
                sides = self.value(left, call, frame, bits), self.value(right, call, frame, bits)
                result = algebra.binary(_OPERATORS[symbol], bits, *sides)
            case Opaque(identity, sources, is_loaded) if sources is not None:
                used = [values.of(call.operands[index], frame) for index in sources if index < len(call.operands)]
                # All lists of data are one function, so that threads which store equal lists are seen to.
                function = (identity, path) if identity == "list" else (call.callee, identity, path)
                result = algebra.function_of((function, frame) if is_loaded else function, bits, used, DATA)
            case Effect():
                result = self._described(expression, call, frame, path, bits)
        if result is None:
            return self._terms.leaf((call, frame, repr(expression), path), bits, UNMODELLED, born=frame.time(call))
        return result

    def _resized(self, value: Result, width: int, bits: int) -> Result:
        if isinstance(value, Guard | Pointer) or width == bits:
            return value
        if bits == 1:
            return self._values.algebra.condition(value)
        return self._terms.cast("zext" if bits > width else "trunc", width, bits, value)

    def _described(self, effect: Effect, call: Instruction, frame: Frame, path: "Path", bits: int) -> Result | None:
        """None where the effect does not tell the value."""
        terms, algebra, lanes = self._terms, self._values.algebra, self.lanes
        wave, constants = self._launch.wave, self.operands(call, frame)

        def argument(name: str, width: int = bits) -> Result:
            return self.value(effect.arguments[name], call, frame, width, path)

        match effect.name:
            case name if name in _PER_AXIS:
                axis = effect.number("axis", constants)
                return self.per_axis(name, axis, bits) if axis in (0, 1, 2) else None
            case "thread_number":
                return terms.known(self._threads, bits)
            case "lane_id":
                return lanes.number(bits)
            case "wave_id":
                return self._wave_id(bits)
            case "wave_size":
                return wave
            case "first_wave":
                # Any wave may arrive first; what matters is that exactly one does.
                return terms.guards.of_threads(ones(min(wave, terms.threads)))
            case "elected":
                return lanes.leaders(frame.guard(call)) if bits == 1 or effect.statement else None
            case "lanes_below":
                mask, plus = (self._word(effect.arguments[name], call, frame) for name in ("mask", "plus"))
                count = lanes.below(mask, plus, effect.number("first", constants) or 0)
                return self._resized(count, _WORD, bits)
            case "first_lane":
                return lanes.first(argument("value"), frame.guard(call))
            case "cross_lane":
                return self._cross_lane(effect, call, frame, path, bits)
            case "same":
                return argument("value")
            case "is_constant":
                return int(isinstance(self.value(effect.arguments["value"], call, frame, 64), int))
            case "in_space":
                return self._in_space(argument("pointer", 64), effect.word("space"))
            case "uniform":
                return terms.leaf((call.callee, effect.statement, constants(0)), bits)
            case "reduced":
                return terms.leaf((call, frame, "reduced"), bits, DATA, born=frame.time(call))
            case "pure":
                operands = [self._values.of(operand, frame) for operand in call.operands]
                return algebra.function_of(
                    (self._sites.symbol(call) or call.callee, path, effect.output), bits, operands
                )
            case "matrix":
                return None
            case "launch_data":
                layout = {name: effect.number(name, constants) or 0 for name in effect.arguments}
                return algebra.point_at(self._values.objects.launch_data(layout))
            case "operation":
                return self._operation(effect, call, frame, path, bits)
            case "fold":
                return self._fold(effect.word("name"), call, frame, bits)
            case "compare":
                return algebra.compare(effect.word("test"), _WORD, argument("a", _WORD), argument("b", _WORD))
            case "select":
                test = algebra.condition(self.value(effect.arguments["test"], call, frame, 1))
                return algebra.choose(test, bits, argument("a"), argument("b"))
        raise UnsupportedError(f"the effect `{effect.name}` gives no value")

    def _word(self, expression: Expression, call: Instruction, frame: Frame) -> Number:
        return self._values.algebra.number(self.value(expression, call, frame, _WORD), _WORD)

    def _cross_lane(self, effect: Effect, call: Instruction, frame: Frame, path: "Path", bits: int) -> Result | None:
        arguments, sources = effect.arguments, None
        if "value" in arguments and (kind := next((each for each in SHUFFLES if each in arguments), None)):
            clamp = self._word(arguments["clamp"], call, frame) if "clamp" in arguments else None
            sources = self.lanes.sources(kind, self._word(arguments[kind], call, frame), clamp)
            value = self.value(arguments["value"], call, frame, bits, path)
            if (taken := self.lanes.taken(value, sources)) is not None:
                return taken
        if effect.number("agreeing", self.operands(call, frame)) != -1 and not self.lanes.is_broadcast(sources):
            return None
        if "vote" in arguments:
            vote = self._values.algebra.condition(self.value(arguments["vote"], call, frame, 1))
            if (ballot := self.lanes.ballot(vote, frame.guard(call), bits)) is not None:
                return ballot
        identity = (call, frame, effect.statement, path) if effect.statement else Observed(call, frame, path)
        return self._terms.leaf(identity, bits, DATA | CROSS, (self._wave_id(_WORD),), born=frame.time(call))

    def _wave_id(self, bits: int) -> Number:
        if bits not in self._wave_ids:
            self._wave_ids[bits] = self._terms.known(self._threads // np.uint64(self._launch.wave), bits)
        return self._wave_ids[bits]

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
        if size == 4 and "block_count" in data.layout and (start := offset - data.layout["block_count"]) in (0, 4, 8):
            return self.per_axis("block_count", start // 4, 32)
        is_remainder = "remainder" in data.layout and 0 <= offset - data.layout["remainder"] < len(sizes)
        return 0 if is_remainder else None

    def _in_space(self, pointer: Result, space: str) -> Guard | None:
        if not isinstance(pointer, Pointer):
            return None
        guards = self._terms.guards
        return reduce(
            guards.either, (each.when for each in pointer.addresses if each.object.space == space), guards.false
        )

    def _operation(self, effect: Effect, call: Instruction, frame: Frame, path: "Path", bits: int) -> Result | None:
        algebra, name = self._values.algebra, effect.word("name")
        count = 1 if name in UNARY_OPERATIONS else 2 if name in BINARY_OPERATIONS else 3
        if bits < 2 and name not in ("and", "or", "xor"):
            return None
        given = [effect.arguments.get(key, Operand(index)) for index, key in enumerate("abc"[:count])]
        operands = [self.value(each, call, frame, bits, path) for each in given]
        if name in ("add", "sub", "and", "or", "xor"):
            # These also take conditions, and keep an address that is held as a number tied to its array.
            return algebra.binary(name, bits, *operands)
        return operate(self._terms, name, bits, *(algebra.number(each, bits) for each in operands))

    def _fold(self, name: str, call: Instruction, frame: Frame, bits: int) -> Number | None:
        if bits < 2 or not call.operands or not call.operands[0].type.count:
            return None
        vector, algebra = call.operands[0], self._values.algebra
        members = [algebra.number(self._values.of(vector, frame, (n,)), bits) for n in range(vector.type.count)]
        return reduce(lambda a, b: operate(self._terms, name, bits, a, b), members)
