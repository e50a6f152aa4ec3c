"""The memory objects and arguments of one kernel."""

from collections.abc import Hashable, Iterable

from irscan.core.errors import UnsupportedError
from irscan.core.launches import UNKNOWN, Span
from irscan.core.names import bare_name
from irscan.execution.algebra import Algebra, Result
from irscan.execution.events import MemoryObject
from irscan.execution.launch import Launch
from irscan.ir.model import Argument, Instruction
from irscan.ir.module import Variable
from irscan.ir.scanner import unquote
from irscan.ir.source import parameter_name
from irscan.ir.types import LDS_SPACE
from irscan.lowering.flat import FlatKernel
from irscan.program.origin import Root
from irscan.symbolic.arithmetic import ones
from irscan.symbolic.nodes import Grid, Number, Term

# Sets of an array's bytes take a bit for each, and a length that wrapped around would exhaust the memory.
_MAX_LDS_BYTES = 1 << 24


def variable_name(variable: Variable) -> str:
    """The name in the source. OpenCL spells a kernel's array `kernel.array`."""
    symbol = unquote(variable.name)
    return bare_name(symbol) if symbol.startswith("_Z") else symbol.partition(".")[2] or symbol


def is_dynamic(array: MemoryObject) -> bool:
    """Whether the launch gives the array its size."""
    return array.variable is None or array.variable.external


class Objects:
    def __init__(self, kernel: FlatKernel, algebra: Algebra) -> None:
        self._kernel = kernel
        self._algebra = algebra
        self._objects: dict[object, MemoryObject] = {}
        self._arguments: dict[tuple[Argument, tuple[int, ...]], Result] = {}
        self._labels: dict[int, str] = {}
        self._dynamic_bytes: int | None = None
        self._passed: dict[tuple[int, int, int], Span] = {}
        self._same_as: dict[int, int] = {}
        self._struct_arguments: dict[MemoryObject, int] = {}

    def assume(self, launch: Launch) -> None:
        """Takes in what the host says of dynamic LDS, the arguments and the grid. Call it before the run."""
        if launch.lds_bytes is not None and launch.lds_bytes <= _MAX_LDS_BYTES:
            self._dynamic_bytes = launch.lds_bytes
        self._passed = {(each.index, each.offset, each.bits): each.span for each in launch.arguments}
        self._same_as = {each.index: each.same_as for each in launch.arguments if each.same_as is not None}
        terms = self._algebra.terms
        for axis, count in enumerate(launch.grid or ()):
            if count is not None:
                terms.guards.require(terms.compare("ult", 32, terms.grid_value(Grid.BLOCK_INDEX, axis), count))
                terms.guards.require(terms.compare("eq", 32, terms.grid_value(Grid.BLOCK_COUNT, axis), count))

    def passed(self, struct: MemoryObject, offset: int, bits: int) -> int | None:
        """The constant that the host put in a field of an argument."""
        return self._constant(self._field(struct, offset, bits), bits)

    def limit_field(self, struct: MemoryObject, offset: int, value: Term) -> None:
        """Keeps what stands for a field of an argument within the range that the host gives it."""
        self._limit(value, self._field(struct, offset, value.bits))

    def _field(self, struct: MemoryObject, offset: int, bits: int) -> Span:
        return self._passed.get((self._struct_arguments.get(struct, -1), offset, bits), UNKNOWN)

    def _constant(self, span: Span, bits: int) -> int | None:
        return None if span.value is None else span.value & ones(bits)

    def _limit(self, value: Term, span: Span) -> None:
        terms, bits = self._algebra.terms, value.bits
        for predicate, bound in (("sge", span.low), ("sle", span.high)):
            if bound is not None and bits > 1:
                terms.guards.require(terms.compare(predicate, bits, value, bound & ones(bits)))
        if 1 < span.step < 1 << bits - 1:
            op, operand = ("and", span.step - 1) if span.step.bit_count() == 1 else ("srem", span.step)
            terms.guards.require(terms.compare("eq", bits, terms.binary(op, bits, value, operand), 0))

    def of_symbol(self, name: str) -> MemoryObject:
        if name not in self._objects:
            variable = self._kernel.module.variables.get(name)
            self._objects[name] = self._of_variable(variable) if variable else MemoryObject("global", name)
        return self._objects[name]

    def _of_variable(self, variable: Variable) -> MemoryObject:
        name = variable_name(variable)
        if variable.space != LDS_SPACE:
            return MemoryObject("global", f"`{name}`", variable=variable)
        if not variable.external and variable.type.size > _MAX_LDS_BYTES:
            raise UnsupportedError(f"the LDS array `{name}` has {variable.type.size:,} bytes, far more than any GPU")
        size = self._dynamic_bytes if variable.external else variable.type.size
        array = MemoryObject("lds", f"`{name}`", size, variable)
        # Every `extern __shared__` declaration names the same bytes.
        return self._objects.setdefault(LDS_SPACE, array) if variable.external else array

    def of_slot(self, alloca: Instruction) -> MemoryObject:
        if alloca not in self._objects:
            self._objects[alloca] = MemoryObject("private", "a local array", alloca.element.size)
        return self._objects[alloca]

    def of_roots(self, roots: Iterable[Root]) -> list[MemoryObject]:
        """The LDS arrays and stack slots among the roots of a pointer, in a fixed order."""
        found = []
        for root in sorted(roots, key=lambda each: each.name):
            if isinstance(root, Variable) and root.space == LDS_SPACE:
                found.append(self.of_symbol(root.name))
            elif isinstance(root, Instruction) and root.opcode == "alloca":
                found.append(self.of_slot(root))
        return found

    def launch_data(self, layout: dict[str, int]) -> MemoryObject:
        return self._objects.setdefault(tuple(layout.items()), MemoryObject("launch", "launch data", layout=layout))

    def _label(self, index: int) -> str:
        if index not in self._labels:
            definition = self._kernel.definition
            name = parameter_name(definition, definition.arguments[index])
            self._labels[index] = f"`{name}`" if name else f"argument {index + 1}"
        return self._labels[index]

    def argument(self, argument: Argument, path: tuple[int, ...]) -> Result:
        known = self._arguments.get((argument, path))
        if known is None:
            known = self._arguments[argument, path] = self._argument(argument, path)
        return known

    def _argument(self, argument: Argument, path: tuple[int, ...]) -> Result:
        of, offset = argument.type.at(path)
        label = f"byte {offset} of {self._label(argument.index)}" if path else self._label(argument.index)
        if of.kind != "ptr":
            # A `bool` is a byte on the host.
            span = self._passed.get((argument.index, offset, of.size * 8), UNKNOWN) if of.kind == "int" else UNKNOWN
            twin = None if path else self._twin(argument)
            if twin and isinstance(value := self.argument(twin, ()), Term):
                self._limit(value, span)
                return value
            return self._algebra.coerce(self._within(span, (argument, path), of.bits, label), of)
        is_struct = not path and self._kernel.definition.arguments[argument.index].pointee is not None
        target = MemoryObject("lds" if of.space == LDS_SPACE else "arguments" if is_struct else "global", label)
        self._struct_arguments[target] = argument.index
        return self._algebra.point_at(target)

    def _twin(self, argument: Argument) -> Argument | None:
        """The earlier integer argument for which the host passes the same value."""
        if argument.index not in self._same_as or argument.type.kind != "int":
            return None
        twin = self._kernel.function.arguments[self._same_as[argument.index]]
        return twin if twin.type.kind == "int" and twin.type.bits == argument.type.bits else None

    def _within(self, span: Span, identity: Hashable, bits: int, label: str) -> Number:
        if (constant := self._constant(span, bits)) is not None:
            return constant
        value = self._algebra.terms.leaf(identity, bits, label=label)
        self._limit(value, span)
        return value
