"""The host instructions that neither call nor branch."""

from irscan.ir import model
from irscan.ir.model import Constant, GlobalRef, Instruction
from irscan.ir.types import Type
from irscan.launches.constraints import select
from irscan.launches.expressions import (
    ARITHMETIC,
    POINTER_BITS,
    UNDEFINED,
    Address,
    Node,
    Region,
    Symbol,
    Value,
    binary,
    compare,
    concat,
    opaque,
    part,
    widen,
    wrap,
)
from irscan.launches.memory import Base, Contents, Initial, Memory, Unknown, is_local, moved, names_in
from irscan.launches.program import HostProgram

Registers = dict[model.Value, Value]
_COPIES = frozenset(["bitcast", "addrspacecast", "freeze", "ptrtoint", "inttoptr"])
_EXTREMES = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}


class Evaluator:
    def __init__(self, program: HostProgram) -> None:
        self._program = program
        self.stored_away: list[str] = []
        """The functions and variables whose addresses were stored where code that is not followed can find them."""
        self._globals: dict[str, Address] = {}
        self._initial: dict[Base, Contents] = {}

    def initial(self, base: Base) -> Contents:
        if isinstance(base, Region) and not base.name:
            return None
        if base not in self._initial:
            variable = self._program.module.variables.get(base.name) if isinstance(base, Region) else None
            constant = self._program.constant_value(variable) if variable else None
            if constant is not None:
                self._initial[base] = Initial(constant, lambda scalar: self.value(scalar, {}))
            else:
                self._initial[base] = Unknown(base if isinstance(base, Region) else None)
        return self._initial[base]

    def address_of(self, name: str) -> Address:
        if name not in self._globals:
            variable = self._program.module.variables.get(name)
            self._globals[name] = Address(Region(variable.type if variable else None, name))
        return self._globals[name]

    def value(self, operand: model.Value, registers: Registers) -> Value:
        if (known := registers.get(operand)) is not None:
            return known
        if isinstance(operand, Constant):
            if isinstance(constant := self._constant(operand), int):
                registers[operand] = constant
            return constant
        if isinstance(operand, GlobalRef):
            return self.address_of(operand.name)
        if isinstance(operand, Instruction) and (operand.block is None or operand.opcode == "alloca"):
            registers[operand] = self.compute(operand, registers)
            return registers[operand]
        return registers.setdefault(operand, Symbol(operand.type.bits))

    def _constant(self, constant: Constant) -> Value:
        match constant.kind:
            case "int" | "zero":
                return wrap(constant.number, constant.type.bits or 1)
            case "undef" | "poison":
                return UNDEFINED
            case "float":
                return Symbol(constant.type.bits)
            case "aggregate" | "splat":
                whole: Value = UNDEFINED
                for index in range(constant.type.count):
                    member = constant.members[index if constant.kind == "aggregate" else 0]
                    whole = _inserted(whole, constant.type, (index,), self.value(member, {}))
                return whole

    def run(self, instruction: Instruction, registers: Registers, memory: Memory) -> None:
        opcode = instruction.opcode
        if opcode == "load":
            of = instruction.type
            loaded = memory.load(self.value(instruction.operands[0], registers), of.size)
            is_shared = "volatile" in instruction.keywords or "atomic" in instruction.keywords
            registers[instruction] = Symbol(of.bits) if is_shared else part(loaded, of.size * 8, 0, of.bits)
        elif opcode == "store":
            stored, pointer = instruction.operands
            value = widen("zext", stored.type.bits, stored.type.size * 8, self.value(stored, registers))
            memory.store(target := self.value(pointer, registers), stored.type.size, value)
            if stored.type.kind == "ptr" and not is_local(target):
                self.stored_away += names_in(value)
        elif opcode in ("atomicrmw", "cmpxchg"):
            size = instruction.operands[1].type.size
            memory.store(self.value(instruction.operands[0], registers), size, Symbol(size * 8))
            registers[instruction] = Symbol(instruction.type.bits)
        else:
            registers[instruction] = self.compute(instruction, registers)

    def compute(self, instruction: Instruction, registers: Registers) -> Value:
        """What is not modelled, such as floating point, is some function of its operands."""
        opcode, of = instruction.opcode, instruction.type
        if opcode == "alloca":
            return Address(Region(instruction.element))
        values = [self.value(each, registers) for each in instruction.operands]
        if opcode == "getelementptr" and of.kind == "ptr":
            return self._element(instruction, values)
        source = instruction.operands[0].type if values else of
        if opcode in _COPIES and source.bits == of.bits:
            return values[0]
        if opcode == "select" and source.kind == "int":
            return select(values[0], of.bits, values[1], values[2])
        if opcode in ("extractvalue", "insertvalue", "extractelement", "insertelement"):
            return _member(instruction, values)
        if of.kind == "int":
            if opcode in ARITHMETIC:
                return binary(opcode, of.bits, values[0], values[1])
            if opcode == "icmp":
                return compare(instruction.keywords[-1], source.bits, values[0], values[1])
            if opcode in ("zext", "sext"):
                return widen(opcode, source.bits, of.bits, values[0])
            if opcode == "trunc":
                return part(values[0], source.bits, 0, of.bits)
        return opaque(of.bits, values)

    def _element(self, instruction: Instruction, values: list[Value]) -> Value:
        pointer, current, offset = values[0], instruction.element, 0
        for position in range(1, len(values)):
            index = values[position]
            if position > 1 and current.kind == "struct":
                assert isinstance(index, int)
                current, step = current.member(index)
                offset += step
                continue
            current, stride = current.member(1) if position > 1 else (current, current.stride)
            if isinstance(index, int):
                offset += index * stride
            else:
                wide = widen("sext", instruction.operands[position].type.bits, POINTER_BITS, index)
                pointer = moved(pointer, 0, wide, stride)
        return moved(pointer, offset)

    def intrinsic(self, name: str, call: Instruction, registers: Registers, memory: Memory) -> Value:
        """`name` is the part after `llvm.` and before the types."""
        values = [self.value(each, registers) for each in call.operands]
        bits = call.type.bits
        if name == "lifetime":
            if isinstance(slot := values[-1], Address):
                memory.written.pop(slot.base, None)
        elif name in ("memcpy", "memmove") and isinstance(size := values[2], int):
            memory.transfer(values[0], values[1], size)
        elif name == "memset" and values[1] == 0 and isinstance(size := values[2], int) and size < 1 << 16:
            memory.store(values[0], size, 0)
        elif name in ("memcpy", "memmove", "memset"):
            memory.forget(*memory.reachable(values[0])[:1])
        elif name in ("expect", "threadlocal", "launder"):
            return values[0]
        elif name in _EXTREMES and call.type.kind == "int":
            return select(compare(_EXTREMES[name], bits, values[0], values[1]), bits, values[0], values[1])
        return opaque(bits, values) if bits else UNDEFINED


def _member(instruction: Instruction, values: list[Value]) -> Value:
    whole, path = instruction.operands[0].type, instruction.indices
    if instruction.opcode.endswith("element"):
        if not isinstance(index := values[-1], int) or whole.members[0].bits % 8 or not 0 <= index < whole.count:
            return opaque(instruction.type.bits, values)
        path = (index,)
    if instruction.opcode.startswith("insert"):
        return _inserted(values[0], whole, path, values[1])
    of, offset = whole.at(path)
    return part(values[0], whole.bits, offset * 8, of.bits)


def _inserted(whole: Value, of: Type, path: tuple[int, ...], member: Value) -> Value:
    """A struct or vector in a register is one wide integer, laid out as in memory."""
    inner, offset = of.at(path)
    start, end = offset * 8, offset * 8 + inner.bits
    if not inner.bits or end > of.bits:
        return whole if isinstance(whole, Node) else Symbol(of.bits)
    if end < of.bits:
        member = concat(member, inner.bits, part(whole, of.bits, end, of.bits - end), of.bits - start)
    return concat(part(whole, of.bits, 0, start), start, member, of.bits) if start else member
