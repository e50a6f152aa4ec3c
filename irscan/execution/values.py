"""Computes the value of an instruction in one frame, and only when an address or a branch needs it."""

from collections.abc import Callable, Sequence

from irscan.execution.algebra import Algebra, Result
from irscan.execution.builtins import Builtins
from irscan.execution.events import Address, Pointer
from irscan.execution.frames import Edge, Frame
from irscan.execution.launch import Launch
from irscan.execution.loads import Memory
from irscan.execution.objects import Objects
from irscan.execution.summary import LaterValue
from irscan.execution.variables import THREAD_EFFECTS, LoopVariables
from irscan.ir.model import Argument, Constant, GlobalRef, Instruction, Value, constant_int, is_undefined
from irscan.ir.parser import BINARY, CASTS
from irscan.ir.types import Type
from irscan.program.cfg import Cfg, Loop
from irscan.program.sites import Sites
from irscan.symbolic.arithmetic import ones, signed
from irscan.symbolic.nodes import DATA, FloatConstant, Guard, Number, Term, is_concrete
from irscan.symbolic.substitution import Substitution
from irscan.symbolic.terms import Terms

Path = tuple[int, ...]
"""Picks a member of a vector or struct; members are computed one by one."""

_Steps = tuple[int, list[tuple[Value, int]]]
"""The bytes that a getelementptr's constant indices add, and its other indices with their strides."""

_FLOAT_TESTS = {
    "eq": ("eq", False, False),
    "ne": ("eq", False, True),
    "lt": ("lt", False, False),
    "ge": ("lt", False, True),
    "gt": ("lt", True, False),
    "le": ("lt", True, True),
}
_ADDRESS_MASK = ones(64)
_RESIZES = ("zext", "sext", "trunc")
_REINTERPRETATIONS = ("addrspacecast", "ptrtoint", "ptrtoaddr", "inttoptr")
_STEADY_OPCODES = frozenset(
    ["add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem", "icmp"]
).union(_RESIZES, _REINTERPRETATIONS, ["getelementptr", "select", "alloca"])
_STEADY_CALLS = THREAD_EFFECTS | {"block_id", "block_size", "block_count", "wave_size", "launch_data", "operation"}


class Values:
    __deletable__ = ("builtins", "memory")

    def __init__(self, sites: Sites, launch: Launch, terms: Terms) -> None:
        self.sites = sites
        self.cfg: Cfg = sites.cfg
        self.terms = terms
        self.algebra = Algebra(terms)
        self.objects = Objects(sites.kernel, self.algebra)
        self.builtins = Builtins(self, sites, launch)
        self.memory = Memory(self, sites)
        self._steady: dict[object, Result] = {}
        self._repeats: dict[object, bool] = {}
        """For each value that was computed, whether nothing but the number of its loop's round decides it."""
        self._steps: dict[Instruction, _Steps] = {}
        self._variables: dict[Loop, LoopVariables] = {}

    def release(self) -> None:
        """Cuts the cycles with its parts. No value can be computed afterwards."""
        self.builtins.noalias_calls.clear()
        self.memory.release()
        self._steady.clear()
        self._variables.clear()
        del self.builtins, self.memory

    def variables_of(self, loop: Loop) -> LoopVariables:
        if loop not in self._variables:
            self._variables[loop] = LoopVariables(self.sites, loop)
        return self._variables[loop]

    def number(self, value: Value, frame: Frame) -> Number:
        result = self.of(value, frame)
        return result if isinstance(result, (int, Term)) else self.algebra.number(result, value.type.bits)

    def condition(self, value: Value, frame: Frame) -> Guard:
        result = self.of(value, frame)
        return result if isinstance(result, Guard) else self.algebra.condition(result)

    def pointer(self, value: Value, frame: Frame) -> Pointer:
        result = self.of(value, frame)
        return result if isinstance(result, Pointer) else self.algebra.pointer(result, value.type)

    def of(self, value: Value, frame: Frame, path: Path = ()) -> Result:
        key: object = (value, path) if path else value
        result = self._steady.get(key)
        if result is not None:
            return result
        if not isinstance(value, Instruction):
            result = self.fixed(value, frame, path)
            # An assumption further on may still fix an argument.
            if not isinstance(result, Term) or not isinstance(value, Argument):
                self._steady[key] = result
            return result
        block = value.block
        if block is None:
            result = self._steady[key] = self.compute(value, frame, path)
            return result
        while block not in frame.loop.blocks:
            assert frame.parent is not None
            frame = frame.parent
        result = frame.values.get(key)
        if result is None:
            if block not in frame.entered:
                result = self._after_loop(value, frame, path)
            else:
                result = self.compute(value, frame, path)
                repeats = self._repeats.get(key)
                if repeats is None:
                    if self._is_pure(value) and all(each in self._steady for each in value.operands):
                        self._steady[key] = result
                    repeats = self._repeats[key] = not path and self._follows_round(value, frame.loop)
                if repeats and frame.repeated is not None:
                    frame.repeated[key] = result
            frame.values[key] = result
        return result

    def _is_pure(self, instruction: Instruction) -> bool:
        """Whether it gives the same for the same operands, in every iteration of every loop."""
        if instruction.opcode != "call":
            return instruction.opcode in _STEADY_OPCODES
        effects = self.sites.effect_names(instruction)
        return bool(effects) and _STEADY_CALLS.issuperset(effects)

    def _follows_round(self, instruction: Instruction, loop: Loop) -> bool:
        if not loop.is_inner:
            return False
        if instruction.opcode == "phi":
            return instruction.block is loop.header and self._is_counter(instruction, loop)
        return self._is_pure(instruction) and all(
            each in self._steady or (self._repeats.get(each, False) and self._loop_of(each) is loop)
            for each in instruction.operands
        )

    def _loop_of(self, value: Value) -> Loop | None:
        return self.cfg.loop_of.get(value.block) if isinstance(value, Instruction) and value.block else None

    def _is_counter(self, phi: Instruction, loop: Loop) -> bool:
        """Whether it always starts at one known number, and each round does one thing with a constant to it."""
        if len(phi.operands) != 2:
            return False
        first, step = phi.operands if phi.labels[1] in loop.blocks else phi.operands[::-1]
        start = self._steady.get(first)
        if not isinstance(start, (int, Term)) or not is_concrete(start) or not isinstance(step, Instruction):
            return False
        return step.opcode in BINARY and step.operands[0] is phi and constant_int(step.operands[1]) is not None

    def _after_loop(self, value: Instruction, frame: Frame, path: Path) -> Result:
        """The value that an inner loop left behind, which depends on the iteration in which each thread left."""
        assert value.block is not None
        home, of = self.cfg.loop_of[value.block], value.type.at(path)[0]
        edges = frame.exits.get(frame.loop.child_holding(home), []) if home is not frame.loop else []
        options = [(e.guard, self._along(e, value, path)) for e in edges if _has_run(value, e.frame)]
        return self.algebra.merge(options, of.bits) if options else self.algebra.coerce(0, of)

    def _along(self, edge: Edge, value: Value, path: Path) -> Result:
        """The value that threads take along an edge, which may lead out of loops."""
        result, frame = self.of(value, edge.frame, path), edge.frame
        if edge.target is frame.loop.header:
            return result if isinstance(result, int) else self.algebra.given(result, edge.guard)
        while frame.parent and edge.target not in frame.loop.blocks:
            if frame.summary and frame.summary.leaving:
                result = _rebuilt(result, frame.summary.leaving)
            frame = frame.parent
        return result

    def fixed(self, value: Constant | GlobalRef | Argument, frame: Frame, path: Path) -> Result:
        """A value that no instruction computes. A subclass may know more of the arguments."""
        if isinstance(value, GlobalRef):
            return self.algebra.point_at(self.objects.of_symbol(value.name))
        if isinstance(value, Argument):
            passed = self.objects.argument(value, path)
            return self.terms.constants.get(passed, passed) if isinstance(passed, Term) else passed
        of = value.type.at(path)[0] if path else value.type
        if value.kind in ("aggregate", "splat"):
            if path:
                return self.of(value.members[path[0] if value.kind == "aggregate" else 0], frame, path[1:])
            return self.algebra.function_of("aggregate", of.bits, [self.of(each, frame) for each in value.members])
        if value.kind == "float" and value.text != "0.000000e+00":
            return self.terms.leaf(FloatConstant(value.text), of.bits)
        number = value.number & ones(of.bits)
        return number if of.kind == "int" and of.bits > 1 else self.algebra.coerce(number, of)

    def compute(self, instruction: Instruction, frame: Frame, path: Path) -> Result:
        """The result of an instruction that ran in `frame`. A subclass may model more operations."""
        opcode, operands = instruction.opcode, instruction.operands
        of = instruction.type.at(path)[0] if path else instruction.type
        if opcode in BINARY and of.kind == "int":
            op = "add" if opcode == "or" and "disjoint" in instruction.keywords else opcode
            a, b = self.of(operands[0], frame, path), self.of(operands[1], frame, path)
            if isinstance(a, (int, Term)) and isinstance(b, (int, Term)) and of.bits > 1:
                return self.terms.binary(op, of.bits, a, b)
            return self.algebra.binary(op, of.bits, a, b)
        if opcode == "phi":
            assert instruction.block is not None
            if frame.summary and instruction.block is frame.loop.header:
                return LaterValue(self, instruction, frame, path).result()
            return self.phi(instruction, frame.incoming[instruction.block], path)
        if opcode == "icmp" and of.kind == "int":
            a, b = self.of(operands[0], frame, path), self.of(operands[1], frame, path)
            bits = operands[0].type.at(path)[0].bits if path else operands[0].type.bits
            if isinstance(a, (int, Term)) and isinstance(b, (int, Term)):
                return self.terms.compare(instruction.keywords[-1], bits, a, b)
            return self.algebra.compare(instruction.keywords[-1], bits, a, b)
        if opcode == "getelementptr" and of.kind == "ptr" and not path:
            return self.algebra.moved(self.pointer(operands[0], frame), self._offset(instruction, frame))
        if opcode in _RESIZES and of.kind == "int" and of.bits > 1 and not path:
            a = self.of(operands[0], frame)
            if isinstance(a, (int, Term)):
                return self.terms.cast(opcode, operands[0].type.bits, of.bits, a)
        return self._compute_other(instruction, frame, path, of)

    def _compute_other(self, instruction: Instruction, frame: Frame, path: Path, of: Type) -> Result:
        algebra, opcode, operands = self.algebra, instruction.opcode, instruction.operands
        result: Result | None = None
        if opcode == "fcmp" and of.kind == "int" and instruction.keywords[-1][1:] in _FLOAT_TESTS:
            # NaN is left aside, so that `x != 0` and `x == 0`, or `x < y` and `x >= y`, are opposites.
            base, is_swapped, is_negated = _FLOAT_TESTS[instruction.keywords[-1][1:]]
            sides = [self.of(operand, frame, path) for operand in operands][:: -1 if is_swapped else 1]
            test = algebra.condition(algebra.function_of(("fcmp", base), 1, sides))
            return self.terms.guards.negate(test) if is_negated else test
        if opcode in CASTS:
            result = self._cast(instruction, frame, path, of)
        elif opcode == "select" and (path or operands[0].type.kind == "int"):
            result = self._select(instruction, frame, path, of)
        elif opcode == "freeze":
            result = self.of(operands[0], frame, path)
        elif opcode == "alloca":
            result = algebra.point_at(self.objects.of_slot(instruction))
        elif opcode in ("load", "call"):
            earlier, algebra.now = algebra.now, frame.time(instruction)
            if opcode == "load":
                result = self.memory.load(instruction, frame, path)
            else:
                result = self.builtins.result(instruction, frame, path)
            algebra.now = earlier
        elif opcode in ("atomicrmw", "cmpxchg"):
            result = self.memory.observed(instruction, frame, path)
        else:
            result = self._member(instruction, frame, path)
        if result is None:
            is_lanewise = instruction.type.kind == "vector" and opcode not in ("bitcast", "insertelement")
            inner = [self.of(each, frame, path if is_lanewise and each.type.count else ()) for each in operands]
            result = algebra.function_of((opcode, *instruction.keywords[-1:], path), of.bits, inner)
        result = algebra.coerce(result, of)
        if isinstance(result, Pointer) and opcode in ("load", "call", "inttoptr") and algebra.is_stray(result):
            return self._by_origin(instruction, result)
        return result

    def _by_origin(self, instruction: Instruction, pointer: Pointer) -> Pointer:
        """A pointer whose value was lost on the way may still point into any array that can flow there."""
        arrays = self._arrays_behind(instruction)
        if not arrays:
            return pointer
        offset = self.algebra.function_of("lost offset", 64, [pointer], DATA)
        return self._one_of(arrays, self.algebra.function_of("lost array", 32, [pointer], DATA), offset)

    def anywhere(self, phi: Instruction, first: Pointer, unknown: Callable[[int, Number], Term]) -> Pointer:
        """A pointer that starts as `first`, and later points into whatever can flow into `phi`.

        `unknown` makes a value of some width from the value that it starts with.
        """
        seen = {address.object for address in first.addresses}
        places = [*first.addresses, *(each for each in self._arrays_behind(phi) if each.object not in seen)]
        offsets = [(address.when, address.offset) for address in first.addresses]
        positions = [(address.when, position) for position, address in enumerate(first.addresses)]
        which, offset = (
            unknown(bits, self.algebra.number(self.algebra.merge(options, bits), bits))
            for options, bits in ((positions, 32), (offsets, 64))
        )
        return self._one_of(places, which, offset)

    def _arrays_behind(self, pointer: Instruction) -> list[Address]:
        roots = self.sites.origins.roots(pointer)
        calls = {marker: call for (marker, _), call in self.builtins.noalias_calls.items() if marker in roots}
        arrays = self.objects.of_roots(roots)
        return [Address(self.terms.guards.true, array, 0, tuple(calls.values())) for array in arrays]

    def _one_of(self, places: list[Address], which: Number, offset: Number) -> Pointer:
        guards = self.terms.guards
        addresses, remaining = [], guards.true
        for position, place in enumerate(places):
            is_last = position == len(places) - 1
            picked = guards.true if is_last else self.terms.compare("eq", 32, which, position)
            addresses.append(place.at(offset, guards.both(remaining, picked)))
            remaining = guards.without(remaining, picked)
        return Pointer(tuple(addresses))

    def phi(self, phi: Instruction, edges: Sequence[Edge], path: Path) -> Result:
        if len(edges) == 1:
            return self._along(edges[0], phi.operands[phi.labels.index(edges[0].source)], path)
        options = [(e.guard, self._along(e, phi.operands[phi.labels.index(e.source)], path)) for e in edges]
        # An undefined operand marks a path on which the value is never used.
        is_defined = [not is_undefined(phi.operands[phi.labels.index(edge.source)]) for edge in edges]
        options = [option for option, keep in zip(options, is_defined, strict=True) if keep] or options
        return self.algebra.merge(options, phi.type.at(path)[0].bits)

    def _select(self, select: Instruction, frame: Frame, path: Path, of: Type) -> Result:
        test, then, otherwise = select.operands
        condition = self.algebra.condition(self.of(test, frame, path if test.type.kind == "vector" else ()))
        if not condition.flags and condition.is_known:
            return self.of(then if condition.may else otherwise, frame, path)
        return self.algebra.choose(condition, of.bits, self.of(then, frame, path), self.of(otherwise, frame, path))

    def _offset(self, gep: Instruction, frame: Frame) -> Number:
        steps = self._steps.get(gep)
        if steps is None:
            steps = self._steps[gep] = _steps_of(gep)
        terms, (fixed, indices) = self.terms, steps
        varying: Number = 0
        for index, stride in indices:
            number = self.number(index, frame)
            if isinstance(number, int):
                fixed += signed(number, index.type.bits) * stride
            else:
                scaled = terms.binary("mul", 64, terms.cast("sext", index.type.bits, 64, number), stride)
                varying = scaled if varying == 0 else terms.binary("add", 64, varying, scaled)
        fixed &= _ADDRESS_MASK
        return fixed if varying == 0 else terms.binary("add", 64, varying, fixed)

    def _cast(self, cast: Instruction, frame: Frame, path: Path, of: Type) -> Result | None:
        operand, opcode = cast.operands[0], cast.opcode
        if opcode == "bitcast":
            return self._bitcast(operand, frame, cast.type, path)
        if of.kind == "vector" or opcode not in _RESIZES + _REINTERPRETATIONS:
            return None
        value, bits = self.of(operand, frame, path), operand.type.at(path)[0].bits
        if opcode in _REINTERPRETATIONS or (isinstance(value, Pointer) and of.bits >= 32):
            return value
        if isinstance(value, Guard):
            return self.terms.select(value, of.bits, ones(of.bits) if opcode == "sext" else 1, 0)
        number = self.algebra.number(value, bits)
        if of.bits == 1:
            return self.terms.compare("ne", bits, self.terms.binary("and", bits, number, 1), 0)
        return self.terms.cast(opcode, bits, of.bits, number)

    def _bitcast(self, operand: Value, frame: Frame, to: Type, path: Path) -> Result | None:
        source, (of, offset) = operand.type, to.at(path)
        if source.kind != "vector":
            return self.bits_at(self.of(operand, frame), source.bits, offset * 8, of.bits)
        width, terms = source.members[0].bits, self.terms
        if of.kind == "vector" or width % 8 or of.bits > 64:
            return None
        first, skipped = divmod(offset * 8, width)
        if of.bits <= width:
            return self.bits_at(self.of(operand, frame, (first,)), width, skipped, of.bits)
        packed: Number = 0
        for step in range(of.bits // width):
            part = self.algebra.number(self.of(operand, frame, (first + step,)), width)
            shifted = terms.binary("shl", of.bits, terms.cast("zext", width, of.bits, part), step * width)
            packed = terms.binary("or", of.bits, packed, shifted)
        return packed

    def bits_at(self, value: Result, width: int, start: int, count: int) -> Result:
        """`count` bits from bit `start` on of a value that is `width` bits wide."""
        if count >= width:
            return value
        shifted = self.terms.binary("lshr", width, self.algebra.number(value, width), start)
        return self.terms.cast("trunc", width, count, shifted)

    def _member(self, instruction: Instruction, frame: Frame, path: Path) -> Result | None:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "extractvalue":
            return self.of(operands[0], frame, instruction.indices + path)
        if opcode == "insertvalue" and path:
            depth = len(instruction.indices)
            if path[:depth] == instruction.indices:
                return self.of(operands[1], frame, path[depth:])
            return None if instruction.indices[: len(path)] == path else self.of(operands[0], frame, path)
        if opcode == "extractelement" or (opcode == "insertelement" and path):
            index = self.of(operands[-1], frame)
            if not isinstance(index, int) or index >= operands[0].type.count:
                return None
            if opcode == "extractelement":
                return self.of(operands[0], frame, (index,))
            return self.of(operands[1], frame) if path == (index,) else self.of(operands[0], frame, path)
        if opcode == "shufflevector" and path and isinstance(index := self.of(operands[2], frame, path), int):
            side, position = divmod(index, operands[0].type.count)
            return self.of(operands[side], frame, (position,))
        if opcode == "shufflevector":
            return self.algebra.function_of("shuffle", instruction.type.bits, [self.of(x, frame) for x in operands])
        return None


def _steps_of(gep: Instruction) -> _Steps:
    current, fixed, indices = gep.element, 0, list[tuple[Value, int]]()
    for position, index in enumerate(gep.operands[1:]):
        known = constant_int(index)
        if position and current.kind == "struct":
            current, step = current.member(known or 0)
            fixed += step
            continue
        current, stride = current.member(1) if position else (current, current.stride)
        if known is None:
            indices.append((index, stride))
        else:
            fixed += known * stride
    return fixed, indices


def _rebuilt(value: Result, substitution: Substitution) -> Result:
    if isinstance(value, Pointer):
        rebuilt = [
            each.at(when=substitution.guard(each.when), offset=substitution.number(each.offset))
            for each in value.addresses
        ]
        return Pointer(tuple(rebuilt))
    return substitution.guard(value) if isinstance(value, Guard) else substitution.number(value)


def _has_run(value: Instruction, frame: Frame) -> bool:
    while value.block not in frame.loop.blocks:
        assert frame.parent is not None
        frame = frame.parent
    return value.block in frame.entered or any(value.block in loop.blocks for loop in frame.exits)
